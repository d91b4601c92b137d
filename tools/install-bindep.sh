#!/bin/sh
# Install what is missing of bindep.txt, and start none of its services.
set -eu
cd "$(dirname "$0")/.."

missing=
for package in $(sed -n 's/^\([a-z][^ ]*\) .*/\1/p' bindep.txt); do
    status=$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) || :
    [ "$status" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    as_root=
elif command -v apt-get >/dev/null && sudo -n true 2>/dev/null; then
    as_root='sudo -n'
else
    echo "The tests on the full control plane may be left out. To run them:"
    echo "    sudo apt-get install --no-install-recommends$missing"
    exit 0
fi

# Debian starts a service as it installs it, unless this script says no.
policy=/usr/sbin/policy-rc.d
if [ -e $policy ]; then
    $as_root mv $policy $policy.rp-sync
    trap '$as_root mv $policy.rp-sync $policy' EXIT
else
    trap '$as_root rm -f $policy' EXIT
fi
trap 'exit 1' HUP INT TERM
printf '#!/bin/sh\nexit 101\n' | $as_root tee $policy >/dev/null
$as_root chmod +x $policy

$as_root apt-get -qq update
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends $missing >/dev/null
