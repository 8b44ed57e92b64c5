# docs/operations.md#docker says what goes into .env.
name: waybill

x-waybill: &waybill
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgres://waybill:${POSTGRES_PASSWORD:?set it in .env}@postgres/waybill?sslmode=disable
    REDIS_URL: redis://redis:6379
    WAYBILL_SECRET_KEY: ${WAYBILL_SECRET_KEY:?set it in .env}
    WAYBILL_BASE_URL: ${WAYBILL_BASE_URL:?set it in .env, to the address that browsers use}
  # Waybill reads this limit, and collects its garbage to stay under it.
  mem_limit: 512m
  # Requests in flight get 25 s. Add any WAYBILL_DRAIN_DELAY.
  stop_grace_period: 35s

x-running: &running
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  migrate:
    <<: *waybill
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: [*waybill, *running]
    command: [web]
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: [*waybill, *running]
    command: [worker]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: waybill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, waybill]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only wake-ups and login counters.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  postgres:
