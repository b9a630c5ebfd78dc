# docker compose up --detach
# docker compose exec api nullsight keys create
name: nullsight

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # which rotates, as the default does not
  depends_on:
    secrets: { condition: service_completed_successfully }

x-nullsight: &nullsight
  <<: *service
  build: .
  init: true
  stop_grace_period: 30s
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

# A variable with no value is passed on from the shell or from .env.
x-settings: &settings
  NULLSIGHT_SECRETS: /secrets
  NULLSIGHT_LOG_FORMAT: ${NULLSIGHT_LOG_FORMAT:-json}
  NULLSIGHT_LEASE:

services:
  api:
    <<: *nullsight
    command: [nullsight, api, --host, 0.0.0.0]
    environment:
      <<: *settings
      NULLSIGHT_MAX_QUEUED:
      NULLSIGHT_MAX_STORAGE:
      NULLSIGHT_MAX_TRAINING:
      NULLSIGHT_MAX_UPLOAD:
    ports:
      - ${NULLSIGHT_BIND:-127.0.0.1}:${NULLSIGHT_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/readyz", trust_env=False, timeout=8).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker: &worker
    <<: *nullsight
    command: [nullsight, worker, --queue, reconstruction, --workers, "${NULLSIGHT_WORKERS:-1}"]
    environment:
      <<: *settings
      NULLSIGHT_ALIVE_FILE: /tmp/alive
      NULLSIGHT_CHECKPOINT_SECONDS:
      NULLSIGHT_DEVICE:
      NULLSIGHT_GRACE:
      NULLSIGHT_MEMORY:
      NULLSIGHT_TIME_LIMIT:
      NULLSIGHT_TRAINING_SHARE:
      OMP_NUM_THREADS:
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }
    healthcheck:
      # Not `celery inspect ping`, which a worker cannot answer during a job.
      test: [CMD-SHELL, find /tmp/alive -mmin -1 | grep -q .]
      interval: 15s
      start_period: 120s

  trainer:
    <<: *worker
    command: [nullsight, worker, --queue, training]

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: nullsight
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP, since the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, nullsight]
      interval: 3s
      start_period: 60s

  redis:
    <<: *service
    image: redis:7.4
    user: redis
    command: [redis-server, /secrets/redis.conf]
    tmpfs: [/data] # it holds nothing that the reconciler cannot publish again
    volumes:
      - secrets:/secrets:ro
    healthcheck:
      test: [CMD-SHELL, REDISCLI_AUTH=$$(cat /secrets/redis_password) redis-cli -p 6379 ping | grep -q PONG]
      interval: 3s

  secrets:
    build: .
    command: [make-secrets, /secrets]
    cap_drop: [ALL]
    network_mode: none
    volumes:
      - secrets:/secrets

volumes:
  data:
  database:
  secrets:
