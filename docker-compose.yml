# Postgres, the API and a worker. The API needs a key, which .env can hold:
#   echo "FITYARD_API_KEY=$(openssl rand -hex 24)" > .env && docker compose up --build
name: fityard

x-fityard: &fityard
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - socket:/run/postgresql

x-database: &database postgresql://fityard@/fityard?host=/run/postgresql

services:
  # It has no network, and so needs no password: only containers that mount its socket reach it.
  postgres:
    image: postgres:17
    network_mode: none
    restart: unless-stopped
    environment:
      POSTGRES_USER: fityard
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, which the server that only initialises a new volume does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fityard]
      interval: 2s
      retries: 30

  api:
    <<: *fityard
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    environment:
      FITYARD_DATABASE_URL: *database
      FITYARD_API_KEY: ${FITYARD_API_KEY:-}
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/health/ready")
      interval: 10s
      start_period: 30s

  worker:
    <<: *fityard
    command: [worker]
    environment:
      FITYARD_DATABASE_URL: *database

volumes:
  database:
  socket:
