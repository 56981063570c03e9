# shellcheck shell=bash disable=SC2154
# Servers, workloads, clocks and the chart for scripts/bench. $scratch comes from scratch.sh.

marker="CREATE TABLE marker (id int PRIMARY KEY, sent timestamptz DEFAULT clock_timestamp())"

start_both_servers() {
  local tuning="-c shared_buffers=2GB -c max_wal_size=20GB -c checkpoint_timeout=1h -c autovacuum=off"
  tuning+=" -c wal_retrieve_retry_interval=20ms"
  start_scratch_server "$tuning"
  start_server_in "$scratch/target" "$tuning"
  # The delay is half each way.
  mkdir "$scratch/far"
  build/tests/delay_proxy "$scratch/far/.s.PGSQL.5432" "$scratch/target/.s.PGSQL.5432" 2500 &
  proxy=$!
  trap 'kill "$proxy"; remove_scratch' EXIT
}

target_sql() { sql -h "$scratch/target" "$@"; }

prepare_oltp() { pgbench -i -q -s 10 2>/dev/null; }
prepare_events() { sql -c "CREATE TABLE event (id bigserial PRIMARY KEY, at timestamptz, note text)"; }
prepare_bulk() {
  sql -c "CREATE TABLE orders (id bigint PRIMARY KEY, customer int NOT NULL, amount numeric(12,2),
                                    placed timestamptz, token uuid, status text, note text)"
}

# Each takes a size in tenths, and sets $changes.
generate_oltp() {
  PGOPTIONS="-c synchronous_commit=off" pgbench -n -M prepared -c 4 -j 2 -t $((5000 * $1)) >/dev/null
  changes=$((80000 * $1))
}
generate_events() {
  PGOPTIONS="-c synchronous_commit=off" pgbench -n -M prepared -t $((2000 * $1)) -f - >/dev/null \
    <<<"INSERT INTO event (id, at, note) SELECT txid_current() * 5 + i, now(), md5(i::text) FROM generate_series(0, 4) i"
  changes=$((10000 * $1))
}
generate_bulk() {
  sql -v last=$((200000 * $1 - 1)) <<'SQL'
SELECT format('INSERT INTO orders SELECT n, n %% 50000, n %% 99991 / 7.0, now() + n * %L::interval, md5(n::text)::uuid, %L,
               md5(%L || n) FROM generate_series(%s, %s) n', '1 s', 'new', 'note', low, low + 9999)
FROM generate_series(0, :last, 10000) low \gexec
SELECT format('UPDATE orders SET status = %L, amount = amount + 1 WHERE id %% 2 = 0 AND id >= %s AND id < %s', 'paid', low,
              low + 20000) FROM generate_series(0, :last, 20000) low \gexec
SELECT format('DELETE FROM orders WHERE id %% 4 = 1 AND id >= %s AND id < %s', low, low + 40000)
FROM generate_series(0, :last, 40000) low \gexec
SQL
  changes=$((350000 * $1))
}

# A source database, a template of the same name for targets, and an extract.
begin_case() {
  cases=$((${cases:-0} + 1))
  export PGDATABASE=case$cases REDOGATE_HOME=$scratch/home$cases
  sql -d postgres -c "CREATE DATABASE $PGDATABASE"
  target_sql -d postgres -c "CREATE DATABASE $PGDATABASE"
  for host in "$scratch/target" "$scratch"; do
    export PGHOST=$host
    "prepare_$1"
    sql -c "$marker"
  done
  add_extract_in "$REDOGATE_HOME"
}

add_extract_in() {
  mkdir "$1"
  REDOGATE_HOME=$1 add_scratch_extract >/dev/null 2>&1
  redogate-extract ext --once --home "$1" 2>/dev/null
}

make_backlog() {
  "generate_$1" "$2"
  sql -c "INSERT INTO marker VALUES (1)"
}

fresh_target() { target_sql -d postgres -c "DROP DATABASE IF EXISTS $1 (FORCE)" -c "CREATE DATABASE $1 TEMPLATE $PGDATABASE" 2>/dev/null; }

# TARGETDB, then further parameters.
fresh_replicat() {
  rgsci -c "DELETE rep !" >/dev/null 2>&1 || true
  fresh_target ours
  printf '%s\n' "REPLICAT rep" "TARGETDB \"$1\"" "${@:2}" "MAP public.*, TARGET public.*;" >"$REDOGATE_HOME/dirprm/rep.prm"
  rgsci -c "ADD REPLICAT rep, EXTTRAIL ./dirdat/aa" >/dev/null
}
near() { echo "host=$scratch/target dbname=ours"; }
far() { echo "host=$scratch/far dbname=ours"; }

subscribe() {
  fresh_target theirs
  sql -c "CREATE PUBLICATION everything FOR ALL TABLES"
  target_sql -d theirs -c "CREATE SUBSCRIPTION peer CONNECTION 'host=$scratch user=postgres dbname=$PGDATABASE'
                           PUBLICATION everything WITH (enabled = false, copy_data = false, binary = true)" 2>/dev/null
}
unsubscribe() { target_sql -d theirs -c "DROP SUBSCRIPTION peer" 2>/dev/null; }

# It commits between looks, since an open snapshot would slow whoever applies.
await_marker() {
  target_sql -d "$1" -c "SET statement_timeout = '20min'" \
    -c "DO 'BEGIN LOOP EXIT WHEN EXISTS (TABLE marker); COMMIT; PERFORM pg_sleep(0.005); END LOOP; END'"
}

# A rate counts only if the result is right.
check_equal() {
  local digests="SELECT format('SELECT count(*), sum(hashtext(t::text)) FROM %I t', tablename) FROM pg_tables
                 WHERE schemaname = 'public' ORDER BY 1 \\gexec"
  diff <(sql <<<"$digests") <(target_sql -d "$1" <<<"$digests") >&2
}

# Runs a command, and sets $rate in changes a second.
measure() {
  sql -c CHECKPOINT
  target_sql -d postgres -c CHECKPOINT
  local began=${EPOCHREALTIME/[.,]/}
  "$@" >/dev/null 2>"$scratch/errors" || { cat "$scratch/errors" >&2 && return 1; }
  rate=$((changes * 1000000 / (${EPOCHREALTIME/[.,]/} - began)))
}

ratio() { awk "BEGIN { printf \"%.1fx\", $1 / $2 }"; }

# A label, and the rate to compare with.
show_rate() { printf '  %-52s %9d changes/s %7s\n' "$1" "$rate" "$(ratio "$rate" "${2:-$rate}")"; }

# From lines of: title, their name, their rate, our rate.
draw_chart() {
  awk -F '\t' '
    function bar(y, name, rate, most, colour) {
      printf "<text x=\"210\" y=\"%d\" text-anchor=\"end\">%s</text>\n", y + 13, name
      printf "<rect x=\"218\" y=\"%d\" width=\"%d\" height=\"17\" fill=\"%s\"/>\n", y, 380 * rate / most, colour
      printf "<text x=\"%d\" y=\"%d\">%d k</text>\n", 224 + 380 * rate / most, y + 13, rate / 1000
    }
    BEGIN { print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"680\" height=\"320\" font-family=\"sans-serif\" font-size=\"13\">"
            print "<rect width=\"680\" height=\"320\" fill=\"white\"/>" }
    { y = NR * 76 - 52; most = $3 > $4 ? $3 : $4
      printf "<text x=\"10\" y=\"%d\" font-weight=\"bold\">%s, in changes a second: %.1fx</text>\n", y, $1, $4 / $3
      bar(y + 8, $2, $3, most, "#999"); bar(y + 28, "Redogate", $4, most, "#1f6fb2") }
    END { print "</svg>" }' "$scratch/chart"
}
