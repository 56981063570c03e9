# shellcheck shell=bash disable=SC2154
# The benchmarks of MySQL, for scripts/bench. They run MariaDB, or the programs in MYSQL_BIN.

mysql_ports=($((20000 + RANDOM % 5000)) $((25000 + RANDOM % 5000)))
mysql_sql() { mariadb --no-defaults -h127.0.0.1 -P"${mysql_ports[$1]}" -uroot -NB -e "$2"; }
mysql_address() { echo "\"mysql://127.0.0.1:${mysql_ports[$1]}/$2\" USERID root"; }

# 0 is the source, and 1 the target.
start_mysql() {
  local folder=$scratch/mysql$1 program=/usr/sbin/mariadbd
  local options=(--no-defaults --datadir="$folder/data" --tmpdir="$folder" --user="$(id -un)")
  mkdir "$folder"
  if [[ ${MYSQL_BIN:-} ]]; then
    program=$MYSQL_BIN/mysqld
    "$program" "${options[@]}" --initialize-insecure 2>/dev/null
    options+=(--mysqlx=OFF --gtid-mode=ON --enforce-gtid-consistency --innodb-redo-log-capacity=2G)
  else
    mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db >/dev/null
    options+=(--innodb-log-file-size=2G)
  fi
  (($1 == 1)) || options+=(--log-bin=binlog --binlog-format=ROW --binlog-row-metadata=FULL --sync-binlog=1)
  "$program" "${options[@]}" --port="${mysql_ports[$1]}" --socket="$folder/socket" --bind-address=127.0.0.1 \
    --server-id=$(($1 + 1)) --innodb-buffer-pool-size=2G &>"$folder/log" &
  helpers+=($!)
  until mysql_sql "$1" "DO 0" 2>/dev/null; do sleep 0.2; done
}

start_mysql_servers() {
  install_packages mariadb-server-core mariadb-client sysbench pgloader
  [[ -d $scratch/mysql0 ]] || { start_mysql 0 && start_mysql 1; }
}

# A database of the source, TARGETDB, and the schema there.
new_mysql_pair() {
  REDOGATE_HOME=$(mktemp -d -p "$scratch")
  rgsci -c "CREATE SUBDIRS" >/dev/null
  write_parameters ext "EXTRACT ext" "SOURCEDB $(mysql_address 0 "$1")" "EXTTRAIL ./dirdat/aa" "TABLE $1.*;"
  write_parameters rep "REPLICAT rep" "TARGETDB $2" "MAP $1.*, TARGET $3.*;"
  rgsci -c "ADD EXTRACT ext, TRANLOG, BEGIN NOW" -c "ADD EXTTRAIL ./dirdat/aa, EXTRACT ext" \
    -c "ADD REPLICAT rep, EXTTRAIL ./dirdat/aa" >/dev/null
}

run_sysbench() {
  sysbench oltp_write_only --mysql-host=127.0.0.1 --mysql-port="${mysql_ports[0]}" --mysql-user=root --mysql-db=sbtest \
    --tables=4 --table-size=$((25000 * scale)) --rand-type=uniform --threads=4 --time=0 "$@" >/dev/null
}

await_mysql_marker() {
  until [[ $(mysql_sql 1 "SELECT count(*) FROM $1.marker" 2>/dev/null) == "$2" ]]; do sleep 0.05; done
}

run_native_replica() {
  mysql_sql 1 "START REPLICA"
  await_mysql_marker sbtest "$1"
  mysql_sql 1 "STOP REPLICA"
}

run_mysql_pair() {
  rgsci -c "START ER *"
  await_mysql_marker ours 1
}

mysql_checksums() { mysql_sql "$1" "USE $2; CHECKSUM TABLE sbtest1, sbtest2, sbtest3, sbtest4" | cut -f2; }

compare_first_copies() {
  local theirs
  changes=$((100000 * scale))
  target_sql -d postgres -c "CREATE DATABASE by_pgloader" -c "CREATE DATABASE by_redogate"
  new_mysql_pair sbtest "\"host=$scratch/target dbname=by_redogate\"" public
  if [[ -z ${MYSQL_BIN:-} ]]; then # It cannot log in to MySQL.
    measure pgloader --root-dir "$scratch/pgloader" --on-error-stop "mysql://root@127.0.0.1:${mysql_ports[0]}/sbtest" \
      "postgresql://postgres@unix:$scratch/target:5432/by_pgloader"
    [[ $(target_sql -d by_pgloader -c "SELECT count(*) FROM sbtest.sbtest4") == $((25000 * scale)) ]]
    theirs=$rate
    show_rate "first copy to PostgreSQL: pgloader"
  fi
  measure rgsci -c "INSTANTIATE REPLICAT rep, FROM EXTRACT ext"
  rgsci -c "VERIFY REPLICAT rep, FROM EXTRACT ext" >/dev/null
  show_rate "first copy to PostgreSQL: INSTANTIATE" "${theirs:-}"
}

bench_mysql() {
  local theirs capturing replicating
  local reader=${MYSQL_BIN:+$MYSQL_BIN/mysqlbinlog}
  start_mysql_servers
  echo "mysql: sysbench's oltp_write_only on $(mysql_sql 0 "SELECT version()")"
  mysql_sql 0 "CREATE DATABASE sbtest; CREATE TABLE sbtest.marker (id int PRIMARY KEY)"
  run_sysbench prepare
  compare_first_copies

  if [[ ${MYSQL_BIN:-} ]]; then
    mysql_sql 1 "CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = ${mysql_ports[0]},
                 source_user = 'root', source_auto_position = 1"
  else
    mysql_sql 1 "CHANGE MASTER TO master_host = '127.0.0.1', master_port = ${mysql_ports[0]}, master_user = 'root',
                 master_use_gtid = slave_pos"
  fi
  mysql_sql 0 "INSERT INTO sbtest.marker VALUES (0)"
  run_native_replica 1
  mysql_sql 0 "DELETE FROM sbtest.marker; FLUSH BINARY LOGS"
  run_native_replica 0
  mysql_sql 1 "CREATE DATABASE ours"
  new_mysql_pair sbtest "$(mysql_address 1 ours)" ours
  capturing=$REDOGATE_HOME
  new_mysql_pair sbtest "$(mysql_address 1 ours)" ours
  replicating=$REDOGATE_HOME
  rgsci -c "INSTANTIATE REPLICAT rep, FROM EXTRACT ext" >/dev/null

  mysql_sql 0 "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0"
  run_sysbench --events=$((10000 * scale)) run
  mysql_sql 0 "SET GLOBAL sync_binlog = 1; INSERT INTO sbtest.marker VALUES (1)"
  changes=$((40000 * scale))
  measure "${reader:-mariadb-binlog}" -v "$scratch/mysql0/data/$(mysql_sql 0 "SHOW BINARY LOGS" | tail -n 1 | cut -f1)"
  theirs=$rate
  show_rate "capture: mysqlbinlog -v"
  measure redogate-extract ext --once --home "$capturing"
  show_rate "capture: Redogate" "$theirs"
  measure run_native_replica 1
  theirs=$rate
  show_rate "end to end: the server's own replica"
  REDOGATE_HOME=$replicating
  measure run_mysql_pair
  rgsci -c "STOP ER *" >/dev/null
  diff <(mysql_checksums 0 sbtest) <(mysql_checksums 1 ours) >&2
  show_rate "end to end: Redogate" "$theirs"
}

bench_mysql_memory() {
  local table="CREATE DATABASE large; CREATE TABLE large.t (id int PRIMARY KEY, note varchar(40))" group
  start_mysql_servers
  changes=$((1000000 * scale))
  echo "mysql_memory: one transaction of $changes rows"
  mysql_sql 0 "$table"
  mysql_sql 1 "$table"
  new_mysql_pair large "$(mysql_address 1 large)" large
  mysql_sql 0 "INSERT INTO large.t WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
               SELECT (a.i * 1000 + b.i) * 1000 + c.i, repeat('x', 32) FROM n a STRAIGHT_JOIN n b STRAIGHT_JOIN n c WHERE a.i < $scale"
  for group in extract replicat; do
    measure env time -o "$scratch/peak" -f %M "redogate-$group" "${group::3}" --once
    show_rate "$group, in $(($(<"$scratch/peak") / 1024)) MiB"
  done
  [[ $(mysql_sql 1 "SELECT count(*) FROM large.t") == "$changes" ]]
}
