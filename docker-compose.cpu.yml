# For a host with no NVIDIA GPU:
# docker compose -f docker-compose.yml -f docker-compose.cpu.yml up --detach
services:
  worker:
    deploy: !reset null
  trainer:
    deploy: !reset null
