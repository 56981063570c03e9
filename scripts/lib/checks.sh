# shellcheck shell=bash
# For the checks that run inside a test's own Debian: a source and a target in its PostgreSQL, and a pair between them.
set -Eeuo pipefail
export REDOGATE_HOME=/var/lib/redogate PATH=/usr/sbin:/usr/bin:/sbin:/bin
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; runuser -u redogate -- grep -v RG-1022 "$REDOGATE_HOME/ggserr.log" | tail -n 30; journalctl -n 8 -o cat' ERR
cd /

step() {
  printf '== %s\n' "$*"
}

# Until the command succeeds.
eventually() {
  local deadline=$((SECONDS + 240))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "Waited in vain for: $*" && return 1; }
    sleep 0.5
  done
}

# A pattern, and a command whose output must have it.
prints() {
  local output
  output=$("${@:2}" 2>&1) || true
  grep -qE -- "$1" <<<"$output" || { echo "No $1 in: $output" && return 1; }
}

sql() {
  /usr/lib/postgresql/15/bin/psql -XAtq -v ON_ERROR_STOP=1 -U postgres -d "$1" -c "$2"
}

# Before the server starts. It has no network but the test's own.
configure_server() {
  printf '%s\n' "wal_level = logical" "wal_keep_size = 1GB" "listen_addresses = '*'" "fsync = off" "ssl = off" \
    >/etc/postgresql/15/main/conf.d/test.conf
  printf '%s\n' "local all all trust" "host all,replication all all trust" >/etc/postgresql/15/main/pg_hba.conf
}

# The server's address, and the command that runs rgsci.
add_pair() {
  local database
  for database in source target; do
    sql postgres "CREATE DATABASE $database"
    sql $database "CREATE TABLE ledger (id serial PRIMARY KEY, note text)"
  done
  printf '%s\n' "EXTRACT ext" "SOURCEDB \"host=$1 user=postgres dbname=source\"" "TRANLOGOPTIONS STREAM" \
    "EXTTRAIL ./dirdat/aa" "TABLE public.*;" >"$REDOGATE_HOME/dirprm/ext.prm"
  printf '%s\n' "REPLICAT rep" "TARGETDB \"host=$1 user=postgres dbname=target\"" "MAP public.*, TARGET public.*;" \
    >"$REDOGATE_HOME/dirprm/rep.prm"
  "${@:2}" -c "ADD EXTRACT ext, TRANLOG, BEGIN NOW" -c "ADD EXTTRAIL ./dirdat/aa, EXTRACT ext, MEGABYTES 1" \
    -c "ADD REPLICAT rep, EXTTRAIL ./dirdat/aa" >/dev/null
}

change_source() {
  sql source "INSERT INTO ledger (note) SELECT repeat(md5(random()::text), 30) FROM generate_series(1, 20);
              UPDATE ledger SET note = md5(note) WHERE id = 1"
}

are_equal() {
  local digest="SELECT count(*), sum(hashtext(id || note)) FROM ledger"
  [[ $(sql source "$digest") == "$(sql target "$digest")" ]]
}

changes_arrive() {
  change_source
  eventually are_equal
}
