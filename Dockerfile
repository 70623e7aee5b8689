# Any Debian-like base with Python 3.11 or later, and its venv module, will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/fityard
COPY requirements/run.txt /tmp/
RUN /opt/fityard/bin/pip install --no-cache-dir --requirement /tmp/run.txt
COPY . /src
RUN /opt/fityard/bin/pip install --no-cache-dir --no-deps /src

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home fityard && install -d -o fityard /data /cache
COPY --from=build /opt/fityard /opt/fityard
ENV PATH=/opt/fityard/bin:$PATH FITYARD_HOME=/data FITYARD_CACHE_DIR=/cache
USER fityard
# Kernels are compiled for the processor that builds the image. On another they are compiled
# again, in the background, at the first start.
RUN fityard compile
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["fityard"]
CMD ["serve", "--host", "0.0.0.0"]
