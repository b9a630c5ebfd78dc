#!/bin/sh
# Reconstruct one file on a nullsight server. It needs only curl 7.55 or later.
#
#   export NULLSIGHT_URL=http://gpu-server:8000 NULLSIGHT_KEY=...
#   sh reconstruct.sh frame.tif scope-60x out.tif [METHOD]
#
# The operator is a stored name, or a spec such as '{"kind": "blur", "sigma": 1.5}'.
# The output's extension picks its format.
set -eu

fail() { printf '%s\n' "$1" >&2; exit 1; }

[ $# -eq 3 ] || [ $# -eq 4 ] || fail "usage: $0 MEASUREMENT OPERATOR OUT [METHOD]"
measurement=$1 operator=$2 out=$3 method=${4:-auto}
: "${NULLSIGHT_URL:?}" "${NULLSIGHT_KEY:?}"
[ ! -e "$out" ] || fail "$out exists already"
reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# call ROUTE [curl's options]. The key goes through a pipe, since other users can read a command line.
call() {
    route=$1 && shift
    status=$(printf 'Authorization: Bearer %s\n' "$NULLSIGHT_KEY" |
        curl --silent --show-error --header @- --header 'Prefer: wait=30' \
            --output "$reply" --write-out '%{http_code}' "$@" "${NULLSIGHT_URL%/}/v1/$route")
    [ "$status" -lt 300 ] || fail "$(cat "$reply")"
}

# Unquoted, a comma or a semicolon in the file's name would mean something to curl.
quoted=$(printf '%s' "$measurement" | sed 's/[\\"]/\\&/g')
call reconstructions --form "measurement=@\"$quoted\"" --form-string "operator=$operator" --form-string "method=$method"
job=$(grep -Eo 'job_[0-9a-f]{32}' "$reply" | head -n 1)
while grep -Eq '"status":"(queued|running)"' "$reply"; do call "jobs/$job"; done

name=${out##*/}
call "jobs/$job/result" --get --data-urlencode "format=${name#*.}"
cat "$reply" >"$out"
echo "$job"
