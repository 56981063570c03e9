# shellcheck shell=bash
# What scripts/test-nfs runs in its virtual machine. Up to the last step the home is a local folder here, and exported.
# shellcheck source=scripts/lib/checks.sh
source /test/checks.sh

server=10.0.0.1
declare -A anchor address=([oslo]=10.0.0.2 [bergen]=10.0.0.3)

start_server() {
  modprobe -a nfsd nfsv4 veth
  ip address add $server/32 dev lo
  echo "$server files" >>/etc/hosts
  mountpoint -q /proc/fs/nfsd || mount -t nfsd nfsd /proc/fs/nfsd
  mount --mkdir --bind --make-private "$REDOGATE_HOME" /srv/redogate
  exportfs -o rw,fsid=0,no_subtree_check 10.0.0.0/24:/srv
  exportfs -o rw,fsid=1,no_subtree_check 10.0.0.0/24:/srv/redogate
  rpc.mountd --no-nfs-version 3 2>/dev/null
  rpc.nfsd --no-nfs-version 3 --lease-time 10 --grace-time 10 4
  configure_server
  systemctl start postgresql@15-main
}

on() {
  nsenter --target "${anchor[$1]}" --net --uts --mount --pid "${@:2}"
}

# The kernel's client of NFS is one for each network namespace, and goes by the host's name.
add_machine() {
  unshare --net --uts --mount --pid --fork --mount-proc bash -c 'while :; do sleep 1000; done' &
  eventually pgrep -P $!
  anchor[$1]=$(pgrep -P $!)
  ip link add "$1" type veth peer name eth0 netns "${anchor[$1]}"
  on "$1" sh -c "hostname $1 && ip address add ${address[$1]}/24 dev eth0 && ip link set eth0 up"
  connect "$1"
  on "$1" mount -t nfs4 -o "hard,timeo=20$2" files:/redogate "$REDOGATE_HOME"
}

connect() {
  ip link set "$1" up
  ip route replace "${address[$1]}" dev "$1" src $server
}

# The machine that asks, a group, and the machine that is to run it.
runs_on() {
  prints "^Host +$3" on "$1" rgsci -c "INFO $2" && on "$1" rgsci -c "SEND $2, STATUS"
}

# A machine, and the start of a program's name.
process_on() {
  pgrep --ns "${anchor[$1]}" --nslist pid "^$2"
}

# The bytes that a thread has written, and its calls to write.
writes_of() {
  awk '/^wchar/ { bytes = $2 } /^syscw/ { print bytes, $2 }' "/proc/$1/task/$1/io"
}

has_taken_over() {
  prints "$2: this spare takes over from process [0-9]+ on $1" cat "$REDOGATE_HOME/ggserr.log"
}

step "An NFS server and two machines"
start_server
add_machine oslo ""
add_machine bergen ,lookupcache=positive
add_pair $server on bergen rgsci

step "Two machines write to the event log at once, and lose no line"
on oslo rgsci < <(printf 'VERSION\n%.0s' {1..100}) >/dev/null &
on bergen rgsci < <(printf 'VERSION\n%.0s' {1..100}) >/dev/null
wait $!
prints '^200$' grep -c 'command: VERSION$' "$REDOGATE_HOME/ggserr.log"

step "A mount that hides new files is refused, and so is SQLite"
prints 'lookupcache=positive' on oslo rgsci -c "START ext, SPARE"
on oslo umount "$REDOGATE_HOME"
on oslo mount -t nfs4 -o hard,timeo=20,lookupcache=positive files:/redogate "$REDOGATE_HOME"
printf '%s\n' "REPLICAT lite" 'TARGETDB "sqlite:lite.db"' "MAP public.*, TARGET *;" >"$REDOGATE_HOME/dirprm/lite.prm"
prints 'SQLite has no spare' on oslo rgsci -c "ADD REPLICAT lite, EXTTRAIL ./dirdat/aa" -c "START lite, SPARE"
on oslo rgsci -c "DELETE lite" >/dev/null 2>&1

step "An extract on one machine and a replicat on the other, each with a spare"
on oslo rgsci -c "START ext, SPARE"
on bergen rgsci -c "START rep, SPARE" -c "START ext, SPARE"
on oslo rgsci -c "START rep, SPARE"
/usr/lib/postgresql/15/bin/psql -Xq -U postgres -d source \
  <<<"INSERT INTO ledger (note) SELECT repeat(md5(random()::text), 30) FROM generate_series(1, 10) \\watch 1" &
load=$!
eventually runs_on bergen ext oslo
eventually runs_on oslo rep bergen
prints 'already running, as process [0-9]+ on oslo' on bergen redogate-extract ext
on bergen rgsci -c "WAIT REPLICAT rep, FROM EXTRACT ext, TIMEOUT 200 SECONDS"

step "The extract is held just before a write to its trail, and its machine is cut off for longer than the lease"
extract=$(process_on oslo redogate-extr)
eventually prints /dirdat/aa ls -l "/proc/$extract/fd"
mapfile -t trail_files < <(printf -- "-P\n$REDOGATE_HOME/dirdat/aa%09d\n" {0..99})
strace -o /test/trace -y -p "$extract" -e trace=pwrite64 -e inject=pwrite64:delay_enter=3600s "${trail_files[@]}" 2>/dev/null &
holder=$!
disown
eventually prints 'pwrite64.*/dirdat/aa' cat /test/trace
kill -STOP "$extract"
ip link set oslo down
eventually has_taken_over oslo "EXTRACT EXT"
on bergen rgsci -c "WAIT REPLICAT rep, FROM EXTRACT ext, TIMEOUT 200 SECONDS"

step "It wakes up, cannot write, and becomes the spare"
connect oslo
read -r bytes calls < <(writes_of "$extract")
kill -KILL $holder # The write goes ahead, while the thread that watches the lock is still stopped.
eventually grep -q '^State:.T' "/proc/$extract/task/$extract/status"
prints "^$bytes $((calls + 1))\$" writes_of "$extract"
kill -CONT "$extract"
eventually prints 'Spare +process [0-9]+ on oslo' on bergen rgsci -c "INFO ext"
eventually prints 'RG-1042 +EXTRACT EXT' cat "$REDOGATE_HOME/ggserr.log"
eventually prints 'Spare +process [0-9]+ on oslo' on bergen rgsci -c "INFO rep"

step "The machine with both groups dies, and leaves its sessions open"
ip link set bergen down
kill -KILL "$(process_on bergen redogate-extr)" "$(process_on bergen redogate-repl)"
eventually has_taken_over bergen "EXTRACT EXT"
eventually has_taken_over bergen "REPLICAT REP"
eventually prints RG-1044 cat "$REDOGATE_HOME/ggserr.log"

step "The target is equal, the trail is whole, and STOP reaches the other machine"
kill $load
changes_arrive
connect bergen
eventually on bergen rgsci -c "SEND ext, STATUS"
on bergen rgsci -c "STOP ER *"
[[ $(on oslo rgsci -c "DUMP TRAIL ./dirdat/aa, FORMAT JSON" | grep -c '"op":"INSERT"') == "$(sql source "SELECT count(*) FROM ledger")" ]]

step "The units, set up as the runbook says"
mount -t nfs4 -o hard,lookupcache=positive files:/redogate /var/lib/redogate
install -D -m 644 /usr/share/redogate/samples/spare.conf /etc/systemd/system/redogate-.service.d/10-spare.conf
systemctl daemon-reload
systemctl enable --now redogate-extract@ext redogate-replicat@rep redogate-manager
rgsci -c "START ER *" -c "START MGR"
on bergen rgsci -c "START ER *, SPARE" -c "START MGR, SPARE" -c "INFO ALL"
systemctl restart redogate-extract@ext
eventually runs_on oslo ext bergen
prints "Spare +process [0-9]+ on $HOSTNAME" rgsci -c "INFO ext"
changes_arrive

prints '^0$' grep -caP '\x00' /srv/redogate/ggserr.log
echo "All checks have passed."
