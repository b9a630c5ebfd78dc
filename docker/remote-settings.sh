#!/bin/sh
# Print the settings of a worker on another host, given the folder of secrets and the address at which it finds them.
set -eu
[ $# = 2 ] || { echo "usage: remote-settings FOLDER ADDRESS" >&2; exit 2; }
cd "$1"
cat <<SETTINGS
NULLSIGHT_DATABASE_URL=postgresql://nullsight:$(cat postgres_password)@$2:5432/nullsight
NULLSIGHT_BROKER_URL=redis://:$(cat redis_password)@$2:6379/0
NULLSIGHT_STORAGE_URL=s3://nullsight
NULLSIGHT_S3_ENDPOINT=http://$2:8333
NULLSIGHT_S3_ACCESS_KEY=$(cat NULLSIGHT_S3_ACCESS_KEY)
NULLSIGHT_S3_SECRET_KEY=$(cat NULLSIGHT_S3_SECRET_KEY)
SETTINGS
