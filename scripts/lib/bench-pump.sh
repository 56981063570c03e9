# shellcheck shell=bash disable=SC2154
# The pump beside a plain TCP copy of the same trail, over a link with 50 ms of round trip.

# Its ports are on the loopback of a network namespace of its own.
pump_over_link() {
  local far=$1 megabits=$2 options=$3 began plain bytes line manager
  ip link set lo up
  bytes=$(cat "$REDOGATE_HOME"/dirdat/aa* | wc -c)
  build/tests/delay_proxy 7000 7809 25000 "$megabits" &
  line=$!
  rate_since() { echo $((bytes / (${EPOCHREALTIME/[.,]/} - $1))); }

  nc -l 127.0.0.1 7809 </dev/null >"$far/dirdat/copy" &
  sleep 0.3
  began=${EPOCHREALTIME/[.,]/}
  cat "$REDOGATE_HOME"/dirdat/aa* | nc -N 127.0.0.1 7000
  wait $!
  plain=$(rate_since "$began")
  [[ $(wc -c <"$far/dirdat/copy") == "$bytes" ]]
  rm -f "$far"/dirdat/*
  sync

  redogate-manager --home "$far" 2>/dev/null &
  manager=$!
  printf '%s\n' "EXTRACT pump" "RMTHOST 127.0.0.1, MGRPORT 7000$options" "RMTTRAIL ./dirdat/ra" "TABLE *.*;" >"$REDOGATE_HOME/dirprm/pump.prm"
  rgsci -c "ADD EXTRACT pump, EXTTRAILSOURCE ./dirdat/aa" -c "ADD RMTTRAIL ./dirdat/ra, EXTRACT pump" >/dev/null
  sleep 0.3
  began=${EPOCHREALTIME/[.,]/}
  redogate-extract pump --once 2>/dev/null
  rate=$(rate_since "$began")
  kill "$manager" "$line"
  rgsci -c "DELETE pump !" >/dev/null
  (($(cat "$far"/dirdat/ra* | wc -c) * 100 > bytes * 99))
  rm -f "$far"/dirdat/*
  printf '  %4d Mbit/s, %4d MB: TCP copy %3d MB/s, pump%-10s %3d MB/s, %d%%\n' "$megabits" $((bytes / 1000000)) "$plain" \
    "$options" "$rate" $((100 * rate / plain))
}

bench_pump() {
  local far=$scratch/far-home link apart=(--net)
  ((EUID == 0)) || apart+=(--map-root-user)
  echo "pump: the bulk workload's trail, with TLS and synced at the far end"
  install_packages iproute2 netcat-openbsd
  begin_case bulk
  make_backlog bulk "$scale"
  redogate-extract ext --once 2>/dev/null
  mkdir -p "$far/dircrd"
  rgsci --home "$far" -c "CREATE SUBDIRS" >/dev/null
  echo "PORT 7809" >"$far/dirprm/mgr.prm"
  rgsci -c "ADD CERTIFICATES near, 127.0.0.1" >/dev/null
  mv "$REDOGATE_HOME/dircrd/tls/for/127.0.0.1" "$far/dircrd/tls"
  export -f pump_over_link
  for link in "200:" "1000:" "200:, COMPRESS"; do
    unshare "${apart[@]}" bash -euo pipefail -c 'pump_over_link "$@"' - "$far" "${link%%:*}" "${link#*:}"
  done
}
