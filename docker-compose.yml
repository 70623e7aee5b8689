# Postgres, the API on 127.0.0.1:8000, and a worker. Nothing has to be set:
#   docker compose up --build --wait && docker compose exec api cat /data/api-key
name: fityard

x-environment: &environment
  FITYARD_DATABASE_URL: ${FITYARD_DATABASE_URL:-postgresql://fityard@/fityard?host=/run/postgresql}
  FITYARD_THREADS: ${FITYARD_THREADS:-}

x-fityard: &fityard
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    postgres:
      condition: service_healthy
  tmpfs: [/tmp]
  volumes:
    - data:/data
    - socket:/run/postgresql

services:
  # It has no network, and so needs no password: only containers that mount its socket reach it.
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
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
      <<: *environment
      FITYARD_API_KEY: ${FITYARD_API_KEY:-}
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8000/health/ready")
      interval: 5s
      start_period: 60s

  worker:
    <<: *fityard
    command: [worker]
    environment:
      <<: *environment
      FITYARD_HEARTBEAT_FILE: /tmp/heartbeat
    healthcheck:
      # The worker touches the file after each heartbeat that reaches the database.
      test: [CMD-SHELL, "find /tmp/heartbeat -newermt '-20 seconds' | grep -q ."]
      interval: 5s
      start_period: 60s

volumes:
  data:
  database:
  socket:
