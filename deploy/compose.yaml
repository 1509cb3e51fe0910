# Two servers and three workers on one PostgreSQL, which is both their store and their queue. See docs/fleet.md.
name: tsmanus

x-tsmanus: &tsmanus
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: ../.env
  environment:
    TSMANUS_STORE: &url postgres://tsmanus:${POSTGRES_PASSWORD:?Set it in .env, to letters and digits}@postgres/tsmanus
    TSMANUS_QUEUE: *url
    TSMANUS_TOKEN: ${TSMANUS_TOKEN:?Set it in .env, to 16 characters or more}
  volumes: [data:/data]
  depends_on:
    postgres: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tsmanus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tsmanus]
      interval: 2s
      retries: 30

  # Two services, since the replicas of one can race for the first port of a range.
  server:
    <<: *tsmanus
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:18080:18080"]

  server2:
    <<: *tsmanus
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:18081:18080"]

  worker:
    <<: *tsmanus
    command: [worker]
    deploy: { replicas: 3 }

volumes:
  data:
  postgres:
