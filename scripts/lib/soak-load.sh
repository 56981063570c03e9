# shellcheck shell=bash disable=SC2154
# The soak's workload. Its tables stay the same size, and each part goes on after the source has crashed.

create_soak_tables() {
  sql -c "CREATE TABLE account (id int PRIMARY KEY, cents bigint, card int UNIQUE);
          CREATE TABLE transfer (id int PRIMARY KEY, payer int REFERENCES account, cents int, at timestamptz);
          CREATE TABLE document (id int PRIMARY KEY, edits int, body text, tags jsonb);
          CREATE TABLE visit (page int, at timestamptz); ALTER TABLE visit REPLICA IDENTITY FULL;
          CREATE TABLE import (id bigserial PRIMARY KEY, line text);
          CREATE TABLE fickle (id int PRIMARY KEY, n int);
          INSERT INTO account SELECT i, 0, i FROM generate_series(1, 10000) i;
          INSERT INTO fickle SELECT i, i FROM generate_series(1, 2000) i"
}

short_transactions() {
  cat >"$scratch/transfer.sql" <<'SQL'
\set payer random(1, 5000)
\set payee random(5001, 10000)
\set id random(1, 20000)
BEGIN;
UPDATE account SET cents = cents - :id WHERE id = :payer;
UPDATE account SET cents = cents + :id, card = -card WHERE id = :payee;
INSERT INTO transfer VALUES (:id, :payer, :id, now()) ON CONFLICT (id) DO UPDATE SET payer = :payer, at = now();
SAVEPOINT doubt;
DELETE FROM transfer WHERE id = :id;
ROLLBACK TO doubt;
COMMIT;
SQL
  cat >"$scratch/document.sql" <<'SQL'
\set id random(1, 200)
INSERT INTO document SELECT :id, 0, string_agg(md5(random()::text), ''), '{"a": [1]}' FROM generate_series(1, 300)
  ON CONFLICT (id) DO UPDATE SET edits = document.edits + 1;
DELETE FROM document WHERE id = :id AND edits > 2;
DELETE FROM visit WHERE page = :id;
INSERT INTO visit VALUES (:id, now()), (:id, now());
SQL
  "$PG_BIN/pgbench" -n -c 4 -R 300 -T 20 -f "$scratch/transfer.sql@9" -f "$scratch/document.sql@1"
}

# Larger than CACHESIZE, and open for longer than BRINTERVAL.
long_transaction() {
  local ends=(COMMIT COMMIT ROLLBACK)
  sql -c "BEGIN" -c "DELETE FROM import" -c "SELECT pg_sleep(10)" \
    -c "INSERT INTO import (line) SELECT repeat(md5(random()::text), 4) FROM generate_series(1, 30000)" \
    -c "SELECT pg_sleep(10)" -c "${ends[RANDOM % 3]}"
}

change_schema() {
  local changes=(
    "ALTER TABLE fickle ADD IF NOT EXISTS luck float8 DEFAULT random()"
    "ALTER TABLE fickle DROP IF EXISTS luck"
    "ALTER TABLE fickle ALTER n TYPE bigint USING n + 1; ALTER TABLE fickle ALTER n TYPE int"
    "CREATE TABLE successor (id int PRIMARY KEY, n int); INSERT INTO successor SELECT id, n FROM fickle;
     DROP TABLE fickle; ALTER TABLE successor RENAME TO fickle; ALTER INDEX successor_pkey RENAME TO fickle_pkey"
    "TRUNCATE visit"
    "VACUUM FULL document"
  )
  sql -c "${changes[RANDOM % ${#changes[@]}]}" -c "UPDATE fickle SET n = n + 1 WHERE id % 10 = $((RANDOM % 10))"
  sleep 4
}

repeat_while_loading() {
  while [[ -e $scratch/loading ]]; do "$1" >>"$scratch/load.log" 2>&1 || sleep 1; done
}
