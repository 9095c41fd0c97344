# Copy .env.example to .env and fill it in. docs/operating.md has the steps.
name: rackproof

x-portal: &portal
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]
  # Any further setting in .env reaches the portal too.
  env_file: [{path: .env, required: false}]
  environment:
    RACKPROOF_URL: ${RACKPROOF_URL:?set it in .env}
    RACKPROOF_SECRET_KEY: ${RACKPROOF_SECRET_KEY:?set it in .env}
    RACKPROOF_LOG: json
    DATABASE_URL: postgres://rackproof:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/rackproof
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-background: &background
  <<: *portal
  healthcheck:
    test: [CMD-SHELL, 'find "$${TMPDIR:-/tmp}/rackproof-alive" -mmin -1 | grep -q .']
    interval: 30s
    start_period: 60s

services:
  migrate:
    <<: *portal
    command: [rackproof, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *portal
    command: [rackproof, web, --host, 0.0.0.0, --port, "8000", --processes, "${WEB_PROCESSES:-2}"]
    # For a proxy of your own on this machine.
    ports: ["127.0.0.1:${WEB_PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/readyz"]
      interval: 15s
      start_period: 60s

  verdicts:
    <<: *background
    command: [rackproof, worker, --queue, verdicts]

  reports:
    <<: *background
    command: [rackproof, worker, --queue, reports]

  beat:
    <<: *background
    command: [rackproof, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: rackproof
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, rackproof]
      interval: 5s
      retries: 24

  # It only wakes workers and counts requests, so it keeps nothing.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s

  proxy:
    profiles: [tls]
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    environment:
      RACKPROOF_URL: ${RACKPROOF_URL:?set it in .env}
      UPSTREAM: web:8000
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "443"]
    depends_on:
      web: {condition: service_healthy}

volumes:
  certificates:
  data:
  database:
