import collections
import pathlib
import re

import neutron_rp_sync


def test_no_two_classes_share_a_name():
    source = pathlib.Path(neutron_rp_sync.__file__).parent
    counts = collections.Counter(
        name
        for path in source.rglob('*.py')
        for name in re.findall(r'^class (\w+)', path.read_text(), re.MULTILINE)
    )
    assert [name for name, count in counts.items() if count > 1] == []
