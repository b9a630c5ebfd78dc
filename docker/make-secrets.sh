#!/bin/sh
# Fill a folder with passwords for PostgreSQL and Redis, and the settings that hold them.
# A password that is already there is kept. Each server has its own user, so all may read the files.
set -eu
cd "$1"
umask 022

for name in postgres_password redis_password; do
    if [ ! -s "$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$name.new"
        mv "$name.new" "$name"
    fi
done

printf 'requirepass %s\nsave ""\n' "$(cat redis_password)" >redis.conf
printf 'redis://:%s@redis:6379/0' "$(cat redis_password)" >NULLSIGHT_BROKER_URL
printf 'postgresql://nullsight:%s@postgres:5432/nullsight' "$(cat postgres_password)" >NULLSIGHT_DATABASE_URL
