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
  helpers=($!)
  trap 'disown "${helpers[@]}"; kill -KILL "${helpers[@]}"; remove_scratch' EXIT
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
  REDOGATE_HOME=$1 add_scratch_extract "${@:2}" >/dev/null 2>&1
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

ratio() { awk "BEGIN { printf ($1 < $2 ? \"%.2fx\" : \"%.1fx\"), $1 / $2 }"; }

# A label, and the rate to compare with.
show_rate() { printf '  %-52s %9d changes/s %7s\n' "$1" "$rate" "$(ratio "$rate" "${2:-$rate}")"; }

# From lines of: workload, their and our rate of capture, their and our rate end to end. The line marks their rate.
draw_chart() {
  awk '
    function bar(x, y, ratio) {
      printf "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"18\" fill=\"#1f6fb2\"/>\n", x, y, 26 * ratio
      printf "<text x=\"%d\" y=\"%d\">%.1fx</text>\n", x + 26 * ratio + 6, y + 14, ratio
    }
    function column(x, title) {
      printf "<text x=\"%d\" y=\"22\" font-weight=\"bold\">%s</text>\n", x, title
      printf "<path d=\"M%d 32V%d\" stroke=\"#e08a00\" stroke-width=\"2\"/>\n", x + 26, 38 + 28 * NR
      printf "<text x=\"%d\" y=\"%d\">1x: PostgreSQL</text>\n", x + 18, 54 + 28 * NR
    }
    { name[NR] = $1; capture[NR] = $3 / $2; whole[NR] = $5 / $4 }
    END {
      printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"680\" height=\"%d\" font-family=\"sans-serif\" font-size=\"13\">\n", 66 + 28 * NR
      print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
      for (row = 1; row <= NR; row++) {
        printf "<text x=\"10\" y=\"%d\">%s</text>\n", 26 + 28 * row, name[row]
        bar(90, 12 + 28 * row, capture[row]); bar(400, 12 + 28 * row, whole[row])
      }
      column(90, "Capture, against pgoutput"); column(400, "End to end, against a subscription")
      print "</svg>"
    }' "$scratch/chart"
}
