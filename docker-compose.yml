# Sabar on one machine, each service in its own container. See docs/operations/deployment.md.
#   deploy/new-secrets.sh && docker compose up --build --wait
name: sabar

x-environment: &environment
  SABAR_NATS_URL: nats://nats:4222
  SABAR_MONGO_URL: mongodb://sabar:${MONGO_PASSWORD:?run deploy/new-secrets.sh first}@mongo:27017
  SABAR_PUBLIC_URL: ${SABAR_PUBLIC_URL:-http://localhost:8080}
  SABAR_TRIGGER_URL: ${SABAR_PUBLIC_URL:-http://localhost:8080}
  SABAR_TRACE_URL: http://localhost:16686/trace/
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  # In .env, it names the host's file.
  SABAR_CA_FILE: ${SABAR_CA_FILE:+/etc/sabar/ca.pem}

x-checking: &checking
  interval: 15s
  timeout: 5s
  start_period: 90s
  start_interval: 2s

x-service: &service
  image: sabar
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s
  networks: [inside]
  env_file: [{path: sabar.env, required: false}]
  volumes:
    - {type: bind, source: "${SABAR_CA_FILE:-/dev/null}", target: /etc/sabar/ca.pem, read_only: true}
    # Not a tmpfs: large bodies wait here so as to stay out of memory.
    - {type: volume, target: /tmp}
  depends_on:
    nats: {condition: service_healthy}
    mongo: {condition: service_healthy}
  healthcheck:
    <<: *checking
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/readyz')"]

x-calls-out: &calls-out
  networks: [inside, outside]
  extra_hosts: ["host.docker.internal:host-gateway"]
  # The proxy's password goes only to the services that use it.
  env_file: [{path: sabar.env, required: false}, {path: proxy.env, required: false}]

services:
  api:
    <<: *service
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [serve, api]
    environment:
      <<: *environment
      SABAR_NATS_USER: api
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_API:?}
      SABAR_ENCRYPTION_KEYS: ${SABAR_ENCRYPTION_KEYS:?}
      SABAR_ADMIN_KEY: ${SABAR_ADMIN_KEY:?}
      # For `docker compose exec api sabar`.
      SABAR_URL: http://127.0.0.1:8080
      SABAR_API_KEY: ${SABAR_ADMIN_KEY:?}

  trigger:
    <<: *service
    command: [serve, trigger]
    environment:
      <<: *environment
      SABAR_NATS_USER: trigger
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_TRIGGER:?}
      SABAR_ENCRYPTION_KEYS: ${SABAR_ENCRYPTION_KEYS:?}

  orchestrator:
    <<: *service
    command: [serve, orchestrator]
    environment:
      <<: *environment
      SABAR_NATS_USER: orchestrator
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_ORCHESTRATOR:?}

  model-gateway:
    <<: [*calls-out, *service]
    command: [serve, model-gateway]
    environment:
      <<: *environment
      SABAR_NATS_USER: model-gateway
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_MODEL_GATEWAY:?}
      SABAR_ENCRYPTION_KEYS: ${SABAR_ENCRYPTION_KEYS:?}

  tool-network:
    <<: [*calls-out, *service]
    command: [serve, tool-executor, --pool, network]
    environment:
      <<: *environment
      SABAR_NATS_USER: tool-network
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_TOOL_NETWORK:?}
      SABAR_ENCRYPTION_KEYS: ${SABAR_ENCRYPTION_KEYS:?}

  tool-sandbox:
    <<: *service
    command: [serve, tool-executor, --pool, sandbox]
    # Bubblewrap makes user namespaces and mounts /proc, which Docker's defaults forbid.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    mem_limit: 6g
    environment:
      <<: *environment
      SABAR_NATS_USER: tool-sandbox
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_TOOL_SANDBOX:?}

  guardrail:
    <<: *service
    command: [serve, guardrail]
    environment:
      <<: *environment
      SABAR_NATS_USER: guardrail
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_GUARDRAIL:?}

  approval:
    <<: [*calls-out, *service]
    command: [serve, approval]
    environment:
      <<: *environment
      SABAR_NATS_USER: approval
      SABAR_NATS_PASSWORD: ${NATS_PASSWORD_APPROVAL:?}
      SABAR_ENCRYPTION_KEYS: ${SABAR_ENCRYPTION_KEYS:?}

  door:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    command: [nginx, -c, /etc/sabar/nginx.conf, -e, stderr, -g, "daemon off;"]
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    volumes: ["./deploy/compose/nginx.conf:/etc/sabar/nginx.conf:ro"]
    ports: ["${DOOR_ADDRESS:-127.0.0.1:8080}:8080"]
    networks: [inside, outside]
    depends_on:
      api: {condition: service_healthy}
      trigger: {condition: service_healthy}
      approval: {condition: service_healthy}
    healthcheck:
      <<: *checking
      test: [CMD, wget, -qO-, "http://127.0.0.1:8080/readyz"]

  nats:
    image: nats:2.12-alpine
    command: [nats-server, --config, /etc/sabar/nats.conf]
    restart: unless-stopped
    environment:
      NATS_PASSWORD_API: ${NATS_PASSWORD_API:?}
      NATS_PASSWORD_TRIGGER: ${NATS_PASSWORD_TRIGGER:?}
      NATS_PASSWORD_ORCHESTRATOR: ${NATS_PASSWORD_ORCHESTRATOR:?}
      NATS_PASSWORD_MODEL_GATEWAY: ${NATS_PASSWORD_MODEL_GATEWAY:?}
      NATS_PASSWORD_TOOL_NETWORK: ${NATS_PASSWORD_TOOL_NETWORK:?}
      NATS_PASSWORD_TOOL_SANDBOX: ${NATS_PASSWORD_TOOL_SANDBOX:?}
      NATS_PASSWORD_GUARDRAIL: ${NATS_PASSWORD_GUARDRAIL:?}
      NATS_PASSWORD_APPROVAL: ${NATS_PASSWORD_APPROVAL:?}
    volumes:
      - ./deploy/compose/nats.conf:/etc/sabar/nats.conf:ro
      - ./deploy/nats-users.conf:/etc/sabar/users.conf:ro
      - ./deploy/compose/nats-health.sh:/etc/sabar/health.sh:ro
      - nats:/data
    networks: [inside]
    healthcheck:
      <<: *checking
      test: [CMD, sh, /etc/sabar/health.sh, /data, "http://127.0.0.1:8222"]

  mongo:
    image: mongo:8.0
    entrypoint: [sh, /etc/sabar/start.sh, /data/db, docker-entrypoint.sh]
    command: [mongod, --wiredTigerCacheSizeGB, "1", --quiet]
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      # The image sets 0, with which MongoDB 8 exits on Linux 6.19 to 7.0.13 (SERVER-121912).
      GLIBC_TUNABLES: glibc.pthread.rseq=1
      MONGO_INITDB_ROOT_USERNAME: sabar
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_PASSWORD:?}
    volumes: ["mongo:/data/db", "./deploy/compose/mongo-start.sh:/etc/sabar/start.sh:ro"]
    networks: [inside]
    healthcheck:
      <<: *checking
      # By its name, which the set-up's own short-lived server does not answer to.
      test: [CMD, mongosh, --quiet, --host, mongo, --eval, "db.adminCommand('ping')"]

  # It keeps traces in memory, and has no sign-in.
  jaeger:
    image: jaegertracing/jaeger:2.15.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]
    networks: [inside, outside]
    healthcheck:
      <<: *checking
      test: [CMD, wget, -qO-, "http://127.0.0.1:16686/"]

networks:
  inside: {internal: true}
  outside: {}

volumes:
  nats: {}
  mongo: {}
