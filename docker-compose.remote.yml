# The workers of another host. On the API's host, under docker-compose.cluster.yml, make their settings:
# (umask 077; docker compose exec -T api remote-settings /secrets 10.0.0.5 >remote.env)
# Then, with that file here: docker compose -f docker-compose.remote.yml up --detach
name: nullsight-remote

x-remote: &remote
  env_file: remote.env
  environment:
    NULLSIGHT_SECRETS: ""
  volumes: !reset []
  depends_on: !reset {}

services:
  worker:
    <<: *remote
    extends: { file: docker-compose.yml, service: worker }
  trainer:
    <<: *remote
    extends: { file: docker-compose.yml, service: trainer }
