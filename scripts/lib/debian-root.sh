# shellcheck shell=bash
# A small Debian for a container or a virtual machine of a test's own. It is made once, and each run has it under an
# overlay, in $work/root, with its own files in /test.

debian_root=${DEBIAN_ROOT:-$PWD/build/debian-root}

# Sets $package to the .deb that is given, or else to a new one, and goes on as root.
take_package() {
  if (($# == 0)); then
    scripts/package
    set -- build/redogate_*.deb
  fi
  package=$(cd "$OLDPWD" && realpath -e "$1" 2>/dev/null) || package=$(realpath -e "$1")
  if [[ ! ${REDOGATE_OWN_MOUNTS:-} ]]; then
    as_root env REDOGATE_OWN_MOUNTS=1 DEBIAN_ROOT="$debian_root" unshare --mount "scripts/${0##*/}" "$package"
    exit
  fi
}

# With what the package depends on, and any further packages in a list with commas.
prepare_root() {
  local needs
  needs="$(dpkg-deb --field "$package" Depends), systemd, dbus, postgresql-15, procps${1:+, $1}"
  if [[ ! -e $debian_root/etc/debian_version || -e $debian_root/debootstrap ]]; then
    install_packages debootstrap
    rm -rf "$debian_root"
    debootstrap --variant=minbase bookworm "$debian_root" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" >/dev/null
  fi
  if ! grep -qxFs "$needs" "$debian_root/satisfied"; then
    cp /etc/resolv.conf /etc/hosts "$debian_root/etc"
    printf '#!/bin/sh\nexit 101\n' >"$debian_root/usr/sbin/policy-rc.d"
    chmod +x "$debian_root/usr/sbin/policy-rc.d"
    # shellcheck disable=SC2016
    DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 unshare --mount-proc="$debian_root/proc" --pid --fork chroot "$debian_root" \
      sh -c 'apt-get update -qq && apt-get satisfy -y -qq --no-install-recommends "$0" && apt-get clean' "$needs" \
      >"$debian_root/apt.log" 2>&1 || { cat "$debian_root/apt.log" >&2 && exit 1; }
    rm "$debian_root/usr/sbin/policy-rc.d"
    echo "$needs" >>"$debian_root/satisfied"
  fi

  work=$(mktemp -d -t redogate-debian-XXXXXX)
  trap remove_work EXIT
  mkdir "$work"/{root,upper,overlay}
  mount -t overlay overlay -o "lowerdir=$debian_root,upperdir=$work/upper,workdir=$work/overlay" "$work/root"
  mkdir "$work/root/test"
  cp "$package" "$work/root/test/new.deb"
  cp scripts/lib/checks.sh "$work/root/test"
}

# A script of scripts/lib. Booted with systemd.unit=checks.service, Debian runs it and ends.
add_checks_unit() {
  cp "scripts/lib/$1" "$work/root/test"
  cat >"$work/root/etc/systemd/system/checks.service" <<UNIT
[Unit]
Wants=dbus.service
After=dbus.service
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
ExecStart=/bin/bash /test/$1
StandardOutput=tty
TTYPath=/dev/console
RuntimeMaxSec=40min
UNIT
}

remove_work() {
  umount -q "$work/root" || true
  rm -rf --one-file-system "$work"
}
