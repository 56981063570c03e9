# shellcheck shell=bash
# What scripts/test-systemd runs in its container.
# shellcheck source=scripts/lib/checks.sh
source /test/checks.sh

process_of() {
  rgsci --json -c "INFO $1" | grep -oP '"process":\K[0-9]+' | head -n 1
}

runs() {
  prints RUNNING rgsci -c "STATUS $1"
}

# A group, and a pattern for its control group.
runs_the_installed_program_in() {
  eventually runs "$1"
  local process
  process=$(process_of "$1")
  prints '^/usr/bin/redogate-[a-z]+$' readlink "/proc/$process/exe"
  prints "$2" cat "/proc/$process/cgroup"
}

add_sqlite_replicat() {
  printf '%s\n' "REPLICAT $1" "TARGETDB \"sqlite:$1.db\"" "MAP public.*, TARGET *;" >"$REDOGATE_HOME/dirprm/$1.prm"
  rgsci -c "ADD REPLICAT $1, EXTTRAIL ./dirdat/aa" >/dev/null
}

upgrade() {
  dpkg --install /test/new.deb >/dev/null
  runs_the_installed_program_in ext redogate-extract@ext.service
  runs_the_installed_program_in rep redogate-replicat@rep.service
  runs_the_installed_program_in mgr redogate-manager.service
  runs_the_installed_program_in managed redogate-manager.service
  runs_the_installed_program_in byhand '\.scope'
  prints '^redogate$' ps -o user= -p "$(process_of byhand)"
  grep -qzx 'KEPT=a b' "/proc/$(process_of byhand)/environ"
  prints STOPPED rgsci -c "STATUS stopped"
  changes_arrive
}

no_daemon_runs() {
  ! pgrep --list-full --uid redogate --runstates D,R,S,T
}

restarts_of() {
  (($(systemctl show --value -p NRestarts "$1") >= $2))
}

step "The package of 0.1.0, with groups of systemd's, of the manager's and of rgsci's"
configure_server
systemctl start postgresql@15-main
dpkg --install /test/old.deb >/dev/null
add_pair localhost rgsci
for group in managed byhand stopped; do add_sqlite_replicat $group; done
echo "AUTOSTART REPLICAT managed
AUTOSTART REPLICAT stopped" >"$REDOGATE_HOME/dirprm/mgr.prm"
systemctl enable --quiet --now redogate-extract@ext redogate-replicat@rep redogate-manager
KEPT="a b" rgsci -c "START byhand" >/dev/null
eventually runs managed
eventually runs stopped
rgsci -c "STOP stopped" >/dev/null
changes_arrive

step "An upgrade restarts what runs, and nothing else"
upgrade
step "So does the next"
upgrade

step "The manager's groups outlive it, and keep their /tmp"
managed=$(process_of managed)
systemctl stop redogate-manager
nsenter --target "$managed" --mount --setuid "$(id -u redogate)" touch /tmp/probe /var/tmp/probe
[[ ! -e /tmp/probe ]]
systemctl start redogate-manager
[[ $(process_of managed) == "$managed" ]]
change_source
eventually prints YES rgsci -c "SEND managed, LOGEND"

step "A unit that abends again and again says why, and goes on once the cause is gone"
mkdir /etc/systemd/system/redogate-replicat@rep.service.d
printf '[Service]\nRestartSec=100ms\n' >/etc/systemd/system/redogate-replicat@rep.service.d/quick.conf
systemctl daemon-reload
sql target "INSERT INTO ledger VALUES (-1, 'in the way')"
sql source "INSERT INTO ledger VALUES (-1, 'from the source')"
eventually restarts_of redogate-replicat@rep 12
prints RG-1307 journalctl --unit redogate-replicat@rep
prints RG-1307 cat "$REDOGATE_HOME/dirrpt/rep.abend"
sql target "DELETE FROM ledger WHERE id = -1"
changes_arrive

step "A mistake in the settings is not tried again, and the unit's status names it"
echo NONSENSE >>"$REDOGATE_HOME/dirprm/rep.prm"
prints failed systemctl restart redogate-replicat@rep
prints 'Status: "abended: RG-1004' systemctl status redogate-replicat@rep
prints '^failed' systemctl is-active redogate-replicat@rep
sed -i /NONSENSE/d "$REDOGATE_HOME/dirprm/rep.prm"

step "A unit as a spare"
rgsci -c "START rep" >/dev/null 2>&1
install -D -m 644 /usr/share/redogate/samples/spare.conf /etc/systemd/system/redogate-.service.d/10-spare.conf
systemctl daemon-reload
systemctl start redogate-replicat@rep
eventually prints 'Status: "spare: waits behind' systemctl status redogate-replicat@rep
kill -KILL "$(process_of rep)"
eventually prints 'under systemd' rgsci -c "INFO rep"
changes_arrive
prints 'Status: "running' systemctl status redogate-replicat@rep
rgsci -c "STOP rep" >/dev/null
eventually prints 'Status: "spare: waits for START' systemctl status redogate-replicat@rep
rgsci -c "START rep" >/dev/null 2>&1
runs_the_installed_program_in rep redogate-replicat@rep.service
changes_arrive

step "Removal leaves no process and no unit, and keeps the home"
prints failed systemctl start redogate-extract@missing
rgsci -c "START byhand, SPARE" >/dev/null
dpkg --remove redogate >/dev/null
no_daemon_runs
[[ ! $(find /etc/systemd/system -type l -name 'redogate*') ]]
[[ ! $(systemctl list-units --all --plain --no-legend 'redogate*') ]]
dpkg --purge redogate >/dev/null
[[ -e $REDOGATE_HOME/dirchk/ext.cpe ]]

step "A new installation starts nothing, and goes on where the old one stopped"
dpkg --install /test/new.deb >/dev/null
no_daemon_runs
prints 'STOPPED +BYHAND' rgsci -c "INFO ALL"
systemctl start redogate-extract@ext redogate-replicat@rep
changes_arrive

touch /test/passed
echo "All checks have passed."
