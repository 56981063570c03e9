# shellcheck shell=bash disable=SC2154
# The benchmarks of scripts/bench. Each compares within its own run.

scale=${SCALE:-10}

run_built_in() { target_sql -d theirs -c "ALTER SUBSCRIPTION peer ENABLE" && await_marker theirs; }
run_pair() { rgsci -c "START ER *" && await_marker ours; }

compare_with_built_in() {
  echo "$1"
  begin_case "$1"
  add_extract_in "$scratch/alone$cases"
  subscribe
  fresh_replicat "$(near)"
  make_backlog "$1" "$scale"

  measure sql -c "SET work_mem = '1GB'; SELECT count(*) FROM pg_logical_slot_peek_binary_changes('peer', NULL, NULL,
                  'proto_version', '1', 'binary', 'true', 'publication_names', 'everything')"
  local theirs=$rate
  show_rate "pgoutput in the server, output thrown away"
  measure redogate-extract ext --once --home "$scratch/alone$cases"
  show_rate "redogate-extract" "$theirs"
  printf '%s %s %s ' "$1" "$theirs" "$rate" >>"$scratch/chart"

  measure run_built_in
  theirs=$rate
  show_rate "built-in replication, end to end"
  unsubscribe
  measure run_pair
  rgsci -c "STOP ER *" >/dev/null
  check_equal ours
  show_rate "Redogate, end to end" "$theirs"
  echo "$theirs $rate" >>"$scratch/chart"
}

# An extract with TRANLOGOPTIONS LOGICAL, against pg_recvlogical and against a subscription.
compare_logical() {
  echo "logical: $1"
  begin_case "$1"
  [[ $1 != oltp ]] || sql -c "ALTER TABLE pgbench_history REPLICA IDENTITY FULL"
  local home theirs end
  for home in "$scratch/alone$cases" "$REDOGATE_HOME"; do
    rm -rf "$home"
    add_extract_in "$home" "TRANLOGOPTIONS LOGICAL"
  done
  subscribe
  sql -c "SELECT FROM pg_create_logical_replication_slot('tap', 'pgoutput')" >/dev/null
  fresh_replicat "$(near)"
  make_backlog "$1" "$scale"
  end=$(sql -c "SELECT pg_current_wal_flush_lsn()")

  measure pg_recvlogical -d "$PGDATABASE" -S tap --start -E "$end" -f "$scratch/tap" \
    -o proto_version=1 -o binary=true -o publication_names=everything
  theirs=$rate
  show_rate "pg_recvlogical"
  measure redogate-extract ext --once --home "$scratch/alone$cases"
  show_rate "redogate-extract" "$theirs"
  measure run_built_in
  theirs=$rate
  show_rate "built-in replication, end to end"
  unsubscribe
  measure run_pair
  rgsci -c "STOP ER *" >/dev/null
  check_equal ours
  show_rate "Redogate, end to end" "$theirs"
  sql -c "SELECT FROM pg_replication_slots, pg_drop_replication_slot(slot_name) WHERE slot_type = 'logical'" >/dev/null
  rm "$scratch/tap"
}
bench_logical() { for name in oltp parcels; do compare_logical "$name"; done; }

bench_oltp() { compare_with_built_in oltp; }
bench_bulk() { compare_with_built_in bulk; }

# Milliseconds from a source's write to its being readable, under 500 transactions a second.
median_latency() {
  pgbench -n -c 2 -R 500 -T 12 >/dev/null &
  local load=$!
  sql -c "TRUNCATE marker; SELECT pg_sleep(1)" \
    -c "DO 'BEGIN FOR n IN 1..500 LOOP INSERT INTO marker VALUES (n); COMMIT; PERFORM pg_sleep(0.02); END LOOP; END'" >/dev/null &
  local probes=$!
  target_sql -d "$1" -c "SET statement_timeout = '2min'; CREATE TEMP TABLE delay (id int PRIMARY KEY, took interval)" \
    -c "DO 'BEGIN WHILE (SELECT count(*) FROM delay) < 500 LOOP
              INSERT INTO delay SELECT id, clock_timestamp() - sent FROM marker WHERE id > (SELECT count(*) FROM delay);
              COMMIT; PERFORM pg_sleep(0.001);
            END LOOP; END'" \
    -c "SELECT round(1000 * extract(epoch FROM percentile_disc(0.5) WITHIN GROUP (ORDER BY took)), 2) FROM delay"
  wait "$load" "$probes"
}

bench_latency() {
  local theirs ours
  begin_case oltp
  subscribe
  target_sql -d theirs -c "ALTER SUBSCRIPTION peer ENABLE"
  theirs=$(median_latency theirs)
  unsubscribe
  begin_case oltp
  fresh_replicat "$(near)"
  rgsci -c "START ER *" >/dev/null
  ours=$(median_latency ours)
  rgsci -c "STOP ER *" >/dev/null
  echo "latency: a median of $ours ms, and $theirs ms for built-in replication: $(ratio "$ours" "$theirs")"
}

# A TARGETDB, and a parameter for all.
compare_appliers() {
  local one=
  for setting in "1 FULL" "4 FULL" "4 DEPENDENT_TRANSACTIONS"; do
    fresh_replicat "$1" "${2:-}" "APPLY_PARALLELISM ${setting% *}" "COMMIT_SERIALIZATION ${setting#* }"
    measure redogate-replicat rep --once
    check_equal ours
    show_rate "$setting" "${one:=$rate}"
  done
}

capture_backlog() {
  begin_case "$1"
  make_backlog "$1" "$2"
  redogate-extract ext --once 2>/dev/null
}

bench_parallel() {
  local workload grouping
  for workload in oltp bulk events; do
    grouping=
    if [[ $workload == events ]]; then grouping="GROUPTRANSOPS 100"; fi
    capture_backlog "$workload" "$scale"
    echo "parallel: $workload $grouping"
    compare_appliers "$(near)" "$grouping"
    echo "parallel: $workload $grouping, 5 ms away"
    compare_appliers "$(far)" "$grouping"
  done
}

bench_sqlite() {
  local slow=
  echo "sqlite: bulk"
  capture_backlog bulk "$scale"
  for setting in NOBATCHSQL BATCHSQL; do
    fresh_replicat "sqlite:$setting.db" "$setting"
    measure redogate-replicat rep --once
    show_rate "$setting" "${slow:=$rate}"
  done
}

bench_backlog() {
  local size first program peak user system
  for size in $(((scale + 1) / 2)) $((10 * ((scale + 1) / 2))); do
    begin_case bulk
    fresh_replicat "$(near)"
    first=$(sql -c "SELECT pg_current_wal_lsn()")
    make_backlog bulk "$size"
    echo "backlog: bulk, $changes changes in $(sql -c "SELECT pg_size_pretty(pg_current_wal_lsn() - '$first')") of WAL"
    for program in "redogate-extract ext" "redogate-replicat rep"; do
      measure env time -o "$scratch/peak" -f '%M %U %S' "${program% *}" "${program#* }" --once
      read -r peak user system <"$scratch/peak"
      printf '  %-52s %9d changes/s %4d MiB, %s s of its own CPU time and %s of the kernel\n' \
        "${program% *}" "$rate" $((peak / 1024)) "$user" "$system"
    done
  done
}

prepare_scattered() {
  sql -c "CREATE TABLE reading (id int PRIMARY KEY, n int, note text)" \
    -c "INSERT INTO reading SELECT i, 0, repeat(md5(i::text), 2) FROM generate_series(1, $((100000 * scale))) i" -c CHECKPOINT
}

# Several extracts read the same updates, which are spread evenly over all pages of one table.
bench_pages() {
  local size key_only
  begin_case scattered
  for size in 1GB 32MB; do
    add_extract_in "$scratch/pages$size"
    sed -i "s/^TABLE/CACHEMGR CACHESIZE $size\nLOGALLSUPCOLS\n&/" "$scratch/pages$size/dirprm/ext.prm"
  done
  changes=$((100000 * scale))
  PGOPTIONS="-c synchronous_commit=off" pgbench -n -M prepared -t $((changes / 100)) -f - >/dev/null \
    <<<"UPDATE reading SET n = n + 1 WHERE id = ANY (ARRAY(SELECT (txid_current() * 100 + i) * 7919 % $changes + 1
                                                           FROM generate_series(1, 100) i))"
  echo "pages: $changes updates all over a table of $(sql -c "SELECT pg_size_pretty(pg_relation_size('reading'))")"
  measure redogate-extract ext --once
  key_only=$rate
  show_rate "with the old key alone"
  for size in 1GB 32MB; do
    measure env time -o "$scratch/peak" -f %M redogate-extract ext --once --home "$scratch/pages$size"
    show_rate "with old rows from pages, CACHESIZE $size, in $(($(<"$scratch/peak") / 1024)) MiB" "$key_only"
  done
}

bench_idle() {
  begin_case events
  fresh_replicat "$(near)"
  local processes before
  mapfile -t processes < <(rgsci -c "START ER *" | grep -o 'process [0-9]*' | cut -d ' ' -f 2)
  nanoseconds() { for id in "${processes[@]}"; do cat /proc/"$id"/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f", sum }'; }
  sleep 3
  before=$(nanoseconds)
  sleep 20
  awk "BEGIN { printf \"idle: the pair uses %.2f%% of a core\\n\", ($(nanoseconds) - $before) / 2e8 }"
  rgsci -c "STOP ER *" >/dev/null
}

dump_and_restore() { pg_dump | target_sql -d theirs; }

bench_instantiate() {
  local theirs
  echo "instantiate: pgbench's tables and the bulk table"
  begin_case bulk
  pgbench -i -q -s $((2 * scale)) 2>/dev/null
  generate_bulk "$scale"
  sql -c "CREATE INDEX ON orders (customer)" -c "VACUUM ANALYZE"
  changes=$(sql -c "SELECT count(*) + (SELECT count(*) FROM orders) FROM pgbench_accounts")
  target_sql -c "DROP TABLE orders, marker"
  fresh_target theirs
  fresh_replicat "$(near)"
  measure dump_and_restore
  theirs=$rate
  show_rate "pg_dump | psql"
  measure env time -o "$scratch/peak" -f %M rgsci -c "INSTANTIATE REPLICAT rep, FROM EXTRACT ext"
  check_equal ours
  show_rate "INSTANTIATE, in $(($(<"$scratch/peak") / 1024)) MiB" "$theirs"
}
