# For workers on other hosts. It keeps the arrays in S3, and opens S3, PostgreSQL and Redis on one private address:
# NULLSIGHT_CLUSTER=10.0.0.5 docker compose -f docker-compose.yml -f docker-compose.cluster.yml up --detach
x-on-s3: &on-s3
  environment:
    NULLSIGHT_STORAGE_URL: s3://nullsight
    NULLSIGHT_S3_ENDPOINT: http://s3:8333
  depends_on:
    s3: { condition: service_started }

services:
  api: *on-s3
  worker: *on-s3
  trainer: *on-s3

  postgres:
    ports:
      - ${NULLSIGHT_CLUSTER:?set it to this host's address on the workers' network}:5432:5432

  redis:
    ports:
      - ${NULLSIGHT_CLUSTER}:6379:6379

  s3:
    image: chrislusf/seaweedfs:4.18
    user: "1000"
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: { driver: local }
    stop_grace_period: 30s
    entrypoint: [weed, server]
    command:
      - -s3
      - -dir=/bucket
      - -s3.config=/secrets/s3.json
      - -s3.port.iceberg=0
      - -volume.max=0
      - -master.volumeSizeLimitMB=1024
      - -master.telemetry=false
      # Its other servers ask for no password, so they stay inside the container.
      - -ip=127.0.0.1
      - -s3.ip.bind=0.0.0.0
    ports:
      - ${NULLSIGHT_CLUSTER}:8333:8333
    volumes:
      - bucket:/bucket
      - secrets:/secrets:ro
    depends_on:
      secrets: { condition: service_completed_successfully }

  secrets:
    volumes:
      - bucket:/bucket # which gives the new volume its owner

volumes:
  bucket:
