# Shiftwatch as a cluster on one host. Secrets and settings go in .env: see docs/deployment.md.
name: shiftwatch

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local # Rotates, unlike the default.

x-environment: &environment
  SHIFTWATCH_DATA_DIR: /data
  SHIFTWATCH_DATABASE_URL: postgresql://shiftwatch@postgres:5432/shiftwatch
  # Apart from the URL, so that it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env, for example to the output of openssl rand -hex 24}
  SHIFTWATCH_BROKER_URL: redis://redis:6379/0

x-shiftwatch: &shiftwatch
  build:
    context: .
    args:
      TORCH_INDEX: ${TORCH_INDEX:-}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment: *environment
  volumes: ["data:/data"]
  networks: [inside]
  stop_grace_period: 30s
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: [*shiftwatch, *lasting]
  command: [shiftwatch, worker]
  healthcheck:
    test: [CMD, shiftwatch, health]
    interval: 60s
    timeout: 30s
    start_period: 60s

services:
  postgres:
    <<: *lasting
    image: postgres:15
    user: postgres
    shm_size: 256mb
    environment:
      POSTGRES_USER: shiftwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [inside]
    healthcheck:
      # Over TCP, which stays closed while the first start is still making the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, shiftwatch]
      interval: 5s
      retries: 24

  redis:
    <<: *lasting
    image: redis:7
    user: redis
    # The queue is in Postgres. Redis only wakes the workers, so it saves nothing.
    command: [redis-server, --port, "6379", --save, ""]
    networks: [inside]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s

  migrate:
    <<: *shiftwatch
    command: [shiftwatch, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: [*shiftwatch, *lasting]
    command: [shiftwatch, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      SHIFTWATCH_ADMIN_TOKEN: ${SHIFTWATCH_ADMIN_TOKEN:?Set it in .env, for example to the output of openssl rand -hex 24}
      SHIFTWATCH_PUBLIC_URL: ${SHIFTWATCH_PUBLIC_URL:-http://127.0.0.1:8000}
      # The proxy on the host arrives from Docker's own networks.
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-172.16.0.0/12}
    ports: ["${LISTEN:-127.0.0.1:8000}:8000"]
    networks: [inside, outside]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open("http://127.0.0.1:8000/readyz")
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker: *worker

  # One worker for each card. Copy this service for more cards.
  worker-gpu0:
    <<: *worker
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["0"], capabilities: [gpu] }]

  worker-gpu1:
    <<: *worker
    profiles: [gpu1]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["1"], capabilities: [gpu] }]

networks:
  inside:
    internal: true
  outside:

volumes:
  data:
  database:
