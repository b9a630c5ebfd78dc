#!/bin/sh
# Fill a folder with passwords for PostgreSQL, Redis and S3, and the settings that hold them.
# A password that is already there is kept. Each server has its own user, so all may read the files.
set -eu
cd "$1"
umask 022

for name in postgres_password redis_password NULLSIGHT_S3_ACCESS_KEY NULLSIGHT_S3_SECRET_KEY; do
    if [ ! -s "$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$name.new"
        mv "$name.new" "$name"
    fi
done

# A service that starts meanwhile must never read half a file.
write() {
    cat >"$1.new"
    mv "$1.new" "$1"
}

printf 'requirepass %s\nsave ""\n' "$(cat redis_password)" | write redis.conf
printf 'redis://:%s@redis:6379/0' "$(cat redis_password)" | write NULLSIGHT_BROKER_URL
printf 'postgresql://nullsight:%s@postgres:5432/nullsight' "$(cat postgres_password)" | write NULLSIGHT_DATABASE_URL
write s3.json <<JSON
{"identities": [{
  "name": "nullsight",
  "actions": ["Admin"],
  "credentials": [{"accessKey": "$(cat NULLSIGHT_S3_ACCESS_KEY)", "secretKey": "$(cat NULLSIGHT_S3_SECRET_KEY)"}]
}]}
JSON
