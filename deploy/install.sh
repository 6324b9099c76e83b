#!/bin/sh
# Installs or upgrades a station as a systemd service. Run it as root.
#
#   install.sh             from the checkout that holds this script
#   install.sh WHEELS      from a folder made by download-wheels.sh, with no network
#
# EXTRAS (default modbus,prometheus) and PYTHON (default python3) may be set.
# With DESTDIR, everything goes under that folder, and neither a user nor a service is made.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}
extras=${EXTRAS:-modbus,prometheus}
root=${DESTDIR:-}
prefix=$root/opt/beltsight
settings=$root/etc/beltsight

fail() {
    echo "install.sh: $1" >&2
    exit 1
}

[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run this as root."
"$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "needs Python 3.11 or newer with venv. On Debian: apt-get install python3-venv"
if [ $# -gt 0 ]; then
    wheels=$1
    set -- "$wheels"/beltsight-*.whl
    [ $# = 1 ] && [ -f "$1" ] || fail "$wheels must hold one Beltsight wheel. Make the folder with download-wheels.sh."
    set -- --no-index --find-links "$wheels" "$1[$extras]"
else
    set -- "$(dirname "$here")[$extras]"
fi

# Each installation has a folder of its own, so that a failed upgrade leaves the old one in use.
umask 022
mkdir -p "$prefix"
release=$(mktemp -d "$prefix/release-XXXXXX")
trap 'rm -rf "$release"' EXIT
chmod 755 "$release"
"$python" -m venv "$release"
"$release/bin/pip" install --quiet --disable-pip-version-check "$@"
"$release/bin/beltsight" --version
ln -sfn "$(basename "$release")/bin" "$prefix/bin"
trap - EXIT

install -d -m 750 "$settings"
[ -e "$settings/station.toml" ] || install -m 644 "$here/station.toml" "$settings/"
install -D -m 644 "$here/beltsight.service" "$root/etc/systemd/system/beltsight.service"
if [ -z "$root" ]; then
    id beltsight >/dev/null 2>&1 || useradd --system --user-group --no-create-home --shell /usr/sbin/nologin beltsight
    chgrp beltsight "$settings"
    systemctl daemon-reload
    systemctl try-restart beltsight
fi
for old in "$prefix"/release-*; do
    [ "$old" = "$release" ] || rm -rf "$old"
done

echo "Edit $settings/station.toml, then:"
echo "  $prefix/bin/beltsight run --check $settings/station.toml"
echo "  systemctl enable --now beltsight"
