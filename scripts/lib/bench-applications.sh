# shellcheck shell=bash disable=SC2034
# Workloads that look like applications, for scripts/bench. The files of scripts/workloads have their SQL.

prepare_application() { sql -f "scripts/workloads/$1.sql" >/dev/null; }

# A count of rounds. The server's counters arrive a moment after a session has ended.
generate_application() {
  local counted="SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables" before
  before=$(sleep 1 && sql -c "$counted")
  PGOPTIONS="-c synchronous_commit=off -c enable_seqscan=off" sql -c "CALL run_workload($1)"
  changes=$(($(sleep 1 && sql -c "$counted") - before))
}

prepare_parcels() { prepare_application parcels; }
prepare_forum() { prepare_application forum; }
prepare_accounts() { prepare_application accounts; }

generate_parcels() { generate_application $((8000 * $1)); }
generate_forum() { generate_application $((10000 * $1)); }
generate_accounts() { generate_application $((15000 * $1)); }

bench_parcels() { compare_with_built_in parcels; }
bench_forum() { compare_with_built_in forum; }
bench_accounts() { compare_with_built_in accounts; }
