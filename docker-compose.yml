# Set POSTGRES_PASSWORD in .env first. Live, with ASK_A_HUMAN_AGENT_ID there too:
#   docker compose up -d && docker compose exec web askrelay keys create me --admin
# Simulated, on port 8760, with a database of its own and nothing from .env:
#   docker compose up -d sandbox-relay && docker compose exec sandbox-relay askrelay keys create me --admin
name: askrelay

x-askrelay: &askrelay
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # a worker finishes its calls within 25 s

x-live-settings: &live-settings
  DATABASE_URL: postgresql://askrelay:${POSTGRES_PASSWORD:?set it in .env, to long random letters and digits}@postgres/askrelay
  REDIS_URL: redis://redis:6379/0
  ASKRELAY_SANDBOX: "false"
  ASKRELAY_HOST: 0.0.0.0
  PORT: "8750"

x-live: &live
  <<: *askrelay
  env_file:
    - path: .env
      required: false
  environment: *live-settings
  volumes: ["models:/data"] # for ASKRELAY_RECALL_MODEL
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 12

# No proxy can reach a container's loopback.
x-get: &get "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"

x-relay-ready: &relay-ready
  <<: *often
  test: [CMD, python, -c, *get, "http://127.0.0.1:8750/readyz"]

services:
  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: askrelay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, to long random letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      # Over TCP: the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=askrelay]

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: redis-server --appendonly yes
    volumes: ["redis:/data"]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, ping]

  migrate:
    <<: *live
    command: askrelay migrate
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *live
    command: askrelay web
    ports: ["127.0.0.1:8750:8750"]
    healthcheck: *relay-ready

  worker:
    <<: *live
    command: askrelay worker

  flower:
    <<: *live
    command: askrelay flower --host 0.0.0.0 --port 5555
    environment:
      <<: *live-settings
      ASKRELAY_FLOWER_AUTH: ${ASKRELAY_FLOWER_AUTH:-askrelay:${POSTGRES_PASSWORD}}
    ports: ["127.0.0.1:5555:5555"]

  sandbox:
    <<: *askrelay
    profiles: [sandbox]
    command: askrelay sandbox --host 0.0.0.0
    ports: ["127.0.0.1:8751:8751"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, *get, "http://127.0.0.1:8751/sandbox"]

  sandbox-relay:
    <<: *askrelay
    profiles: [sandbox]
    command: askrelay up
    environment:
      ASKRELAY_SANDBOX: "true"
      ASKRELAY_SERVICE_URL: http://sandbox:8751
      ASKRELAY_ANSWER_URL: http://127.0.0.1:8751
      ASKRELAY_POLL_SCHEDULE: "1"
      ASKRELAY_SUBMIT_LIMIT: "0"
      ASKRELAY_READ_LIMIT: "0"
    volumes: ["sandbox:/data"]
    ports: ["127.0.0.1:8760:8750"]
    healthcheck: *relay-ready
    depends_on:
      sandbox: { condition: service_healthy }

volumes:
  models:
  postgres:
  redis:
  sandbox:
