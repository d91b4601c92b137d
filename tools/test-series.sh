#!/bin/sh
# Run the tests on each Neutron series named, two at a time; end with a table.
cd "$(dirname "$0")/.." || exit

if [ "$1" = --one ]; then
    pytest=".venv-$2/bin/pytest -q -p no:cacheprovider"
    $pytest tests/unit tests/functional >".venv-$2/embedded.log" 2>&1
    embedded=$?
    $pytest --form=full -m smoke >".venv-$2/full.log" 2>&1
    exit $((embedded || $?))
fi

printf '%s\n' "$@" | xargs -n 1 -P 2 tools/test-series.sh --one
failed=$?

row='%-8s %-10s %-7s %-9s %s\n'
printf "$row" neutron placement client form result
for series in "$@"; do
    versions=$(".venv-$series/bin/python" -c '
from importlib.metadata import version
print(*map(version, ["neutron", "openstack-placement", "python-openstackclient"]))')
    for form in embedded full; do
        printf "$row" $versions $form "$(tail -n 1 ".venv-$series/$form.log")"
    done
done
[ $failed = 0 ] || echo 'The failures are in .venv-*/embedded.log and full.log.'
exit $failed
