#!/bin/sh
# Run the tests on each Neutron series named, and end with a table.
cd "$(dirname "$0")/.." || exit
table=$(printf '%-9s %-10s %-8s %s' neutron placement client result)
failed=0
for series in "$@"; do
    bin=.venv-$series/bin
    log=.venv-$series/pytest.log
    # shellcheck disable=SC2086
    "$bin/pytest" -q ${ARGS:-tests/unit tests/functional tests/full} \
        >"$log" 2>&1 || { failed=1; cat "$log"; }
    versions=$("$bin/python" -c 'from importlib.metadata import version
print(*map(version, ["neutron", "openstack-placement", "python-openstackclient"]))')
    # shellcheck disable=SC2086
    table="$table
$(printf '%-9s %-10s %-8s %s' $versions "$(tail -n 1 "$log")")"
    echo "Neutron $series is done."
done
echo "$table"
exit $failed
