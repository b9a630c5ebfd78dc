# docker compose up --detach
# docker compose exec api nullsight keys create
name: nullsight

x-nullsight: &nullsight
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-after-secrets: &after-secrets
  restart: unless-stopped
  depends_on:
    secrets: { condition: service_completed_successfully }

services:
  api:
    <<: *nullsight
    command: [nullsight, api, --host, 0.0.0.0]
    environment:
      NULLSIGHT_SECRETS: /secrets
      NULLSIGHT_MAX_UPLOAD: # a variable with no value is passed on from the shell or from .env
    ports:
      - ${NULLSIGHT_BIND:-127.0.0.1}:${NULLSIGHT_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/readyz", trust_env=False).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker: &worker
    <<: *nullsight
    command: [nullsight, worker, --queue, reconstruction]
    environment:
      NULLSIGHT_SECRETS: /secrets
      NULLSIGHT_ALIVE_FILE: /tmp/alive
      NULLSIGHT_TIME_LIMIT:
      NULLSIGHT_CHECKPOINT_SECONDS:
      OMP_NUM_THREADS:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${NULLSIGHT_GPU:-0}"]
              capabilities: [gpu]
    healthcheck:
      # Not `celery inspect ping`, which a worker cannot answer during a job.
      test: [CMD-SHELL, find /tmp/alive -mmin -1 | grep -q .]
      interval: 15s
      start_period: 120s

  trainer:
    <<: *worker
    command: [nullsight, worker, --queue, training]

  postgres:
    <<: *after-secrets
    image: postgres:17
    environment:
      POSTGRES_USER: nullsight
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP, since the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nullsight]
      interval: 3s
      start_period: 60s

  redis:
    <<: *after-secrets
    image: redis:7.4
    user: redis
    command: [redis-server, /secrets/redis.conf]
    tmpfs: [/data] # it holds nothing that the reconciler cannot publish again
    volumes:
      - secrets:/secrets:ro
    healthcheck:
      test: [CMD-SHELL, REDISCLI_AUTH=$$(cat /secrets/redis_password) redis-cli ping | grep -q PONG]
      interval: 3s

  secrets:
    build: .
    command: [make-secrets, /secrets]
    network_mode: none
    volumes:
      - secrets:/secrets

volumes:
  data:
  database:
  secrets:
