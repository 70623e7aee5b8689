# Any Debian-like base with Python 3.11 or later, and its venv module, will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv --without-pip /opt/fityard && python3 -m venv /opt/pip
COPY requirements/run.txt /tmp/
# The libraries' own tests, Arrow's headers and its Flight transport are never used.
RUN /opt/pip/bin/pip --python /opt/fityard install --no-cache-dir --no-compile -r /tmp/run.txt \
 && cd /opt/fityard/lib/python*/site-packages \
 && find . -type d -name tests -prune -exec rm -r {} + \
 && rm -r pyarrow/include pyarrow/*flight* \
 && python3 -m compileall -q .
COPY . /src
RUN /opt/pip/bin/pip --python /opt/fityard install --no-cache-dir --no-deps /src
# For the processor that builds the image. On another, the first start compiles them again.
RUN FITYARD_CACHE_DIR=/opt/fityard/kernels /opt/fityard/bin/fityard compile \
 && chmod -R a+rX /opt/fityard/kernels

FROM ${BASE}
# The group lets a platform that picks its own user id write there too.
RUN useradd --uid 10001 --home-dir /data --no-create-home fityard \
 && install -d -o fityard -g root -m 770 /data
COPY --from=build /opt/fityard /opt/fityard
ENV PATH=/opt/fityard/bin:$PATH \
    FITYARD_HOME=/data \
    FITYARD_CACHE_DIR=/data/kernels \
    FITYARD_CACHE_SEED=/opt/fityard/kernels
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["fityard"]
CMD ["serve", "--host", "0.0.0.0"]
