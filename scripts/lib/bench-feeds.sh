# shellcheck shell=bash disable=SC2154
# The benchmarks of materialized view logs.

prepare_sales() {
  sql -c "CREATE TABLE sale AS SELECT n AS id, n % 1000 AS shop, (n % 9973 / 7.0)::numeric(10,2) AS total
          FROM generate_series(1, $((1000000 * scale))) n" \
    -c "ALTER TABLE sale ADD PRIMARY KEY (id), REPLICA IDENTITY FULL" -c "VACUUM ANALYZE sale"
}

with_log() { sed -i "s/^MAP .*/MAP public.$1, TARGET public.$1, MVLOG ($2);/" "$REDOGATE_HOME/dirprm/rep.prm"; }

# As the client reports them, so without its start and its login.
milliseconds_of() {
  target_sql -d postgres -c CHECKPOINT
  "$@" | grep -oP '\d+(?=(\.\d+)? ms)' | head -n 1
}

bench_refresh() {
  local query theirs ours
  begin_case sales
  fresh_replicat "$(near)"
  with_log sale "shop, total"
  changes=$((1000 * scale))
  for query in "SELECT shop, count(*), sum(total), avg(total) FROM sale GROUP BY shop" "SELECT id, total FROM sale WHERE shop < 500"; do
    echo "refresh: $changes of $((1000 * changes)) rows changed; $query"
    redogate-replicat rep --once 2>/dev/null
    rgsci -c "ADD MVIEW rep, ours, AS $query" >/dev/null
    target_sql -d ours -c "CREATE MATERIALIZED VIEW theirs AS $query"
    for _ in 1 2 3; do
      sql -c "UPDATE sale SET total = total + 1 WHERE id IN (SELECT n * 1000 - n % 997 FROM generate_series(1, $changes) n)"
      redogate-extract ext --once 2>/dev/null
      redogate-replicat rep --once 2>/dev/null
      theirs=$(milliseconds_of target_sql -d ours -c '\timing' -c "REFRESH MATERIALIZED VIEW theirs")
      ours=$(milliseconds_of rgsci -c "REFRESH MVIEW rep, ours")
      echo "  REFRESH MATERIALIZED VIEW $theirs ms, REFRESH MVIEW $ours ms: $(ratio "$theirs" "$ours")"
    done
    [[ $(target_sql -d ours -c "SELECT count(*), sum(hashtext(v::text)) FROM ours v") == \
      "$(target_sql -d ours -c "SELECT count(*), sum(hashtext(v::text)) FROM theirs v")" ]]
    rgsci -c "DELETE MVIEW rep, ours" >/dev/null
    target_sql -d ours -c "DROP MATERIALIZED VIEW theirs"
  done
}

# Ten rows of pgbench's accounts to a transaction. The commit does not wait, so that the disk does not hide the work.
update_accounts() {
  PGOPTIONS="-c synchronous_commit=off" pgbench -n -M prepared -c 2 -t $((changes / 20)) -f - <<'SQL'
\set first random(1, 999990)
UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid >= :first AND aid < :first + 10;
SQL
}

bench_source() {
  local plain
  echo "source: what a log of pgbench_accounts costs the writers"
  begin_case oltp
  changes=$((100000 * scale))
  update_accounts >/dev/null
  measure update_accounts
  plain=$rate
  show_rate "no log"
  sql -c "ALTER TABLE pgbench_accounts REPLICA IDENTITY FULL"
  redogate-extract ext --once 2>/dev/null
  rgsci -c "START ext" >/dev/null
  measure update_accounts
  show_rate "Redogate's extract, on the same cores" "$plain"
  rgsci -c "STOP ext" >/dev/null
  sql <<'SQL'
ALTER TABLE pgbench_accounts REPLICA IDENTITY DEFAULT;
CREATE TABLE fed (sequence bigserial, side text, xid xid8 DEFAULT pg_current_xact_id(), aid int, bid int, abalance int);
CREATE FUNCTION feed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO fed (side, aid, bid, abalance) VALUES ('U', OLD.aid, OLD.bid, OLD.abalance), ('N', NEW.aid, NEW.bid, NEW.abalance);
  RETURN NULL; END $$;
CREATE TRIGGER feed AFTER UPDATE ON pgbench_accounts FOR EACH ROW EXECUTE FUNCTION feed();
SQL
  measure update_accounts
  show_rate "a trigger" "$plain"
}
