#!/bin/sh
# Run the tests on each Neutron series named, and end with a table.
# JOBS series run at a time. PYTEST_ADDOPTS='-k WORD' runs fewer tests.
# On NEWEST only the full plane runs, since make test has the rest.
cd "$(dirname "$0")/.." || exit

if [ "$1" = --one ]; then
    venv=.venv-$2
    failed=0
    run() {
        log=$venv/$1.log
        shift
        "$venv/bin/pytest" -q -p no:cacheprovider "$@" >"$log" 2>&1 || failed=1
    }
    run full -m 'smoke or series' --form=full
    [ "$2" != "$NEWEST" ] || exit $failed
    run embedded -m 'not long' tests/unit tests/functional
    # Apart, since it loads Neutron into pytest's own process.
    # Between the oldest and the newest, only what hooks into Neutron differs.
    chosen='not long and (smoke or series)'
    [ "$2" != "$OLDEST" ] || chosen='not long'
    run fast -n 2 -m "$chosen" tests/fast
    exit $failed
fi

printf '%s\n' "$@" | xargs -n 1 -P "${JOBS:-2}" tools/test-series.sh --one
failed=$?

row='%-8s %-10s %-7s %-9s %s\n'
printf "$row" neutron placement client form result
for series in "$@"; do
    versions=$(".venv-$series/bin/python" -c '
from importlib.metadata import version
print(*map(version, ["neutron", "openstack-placement", "python-openstackclient"]))')
    for form in full embedded fast; do
        [ $form = full ] || [ "$series" != "$NEWEST" ] || continue
        printf "$row" $versions $form "$(tail -n 1 ".venv-$series/$form.log")"
    done
done
[ $failed = 0 ] || echo 'The failures are in .venv-*/*.log.'
exit $failed
