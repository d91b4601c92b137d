"""What a release stored opens whole in every later one.

Each file of ``tests/data/rows`` is a row of ``rp_sync_agents`` as a release
wrote it. Add one when the format changes, and edit none.
"""

import json
import pathlib

from neutron_rp_sync.model.cache import ProviderCache
from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import AGENT_RP, BR_A, BR_B, TEN_G, both, codes

ROWS = pathlib.Path(__file__).parents[1] / 'data' / 'rows'


def stored_by(release):
    return json.loads((ROWS / f'{release}.json').read_text())


def test_the_cache_of_1_0_keeps_its_meaning():
    stored = stored_by('1.0')['memory']
    assert ProviderCache.load(stored).dump() == stored
    tree = ProviderCache.load(stored).tree('cmp1')
    assert tree.root_name == 'cmp1'
    by_device = {record.device: record for record in tree.providers.values()}
    parent, kept, pinned = (by_device[d] for d in (None, 'br-a', 'br-b'))
    assert (parent.name, parent.parent) == (AGENT_RP, tree.root_uuid)
    assert (parent.offered, parent.has_capacity) == (True, False)
    assert (kept.name, kept.generation, kept.in_use) == (BR_A, 2, None)
    assert (pinned.name, pinned.offered) == (BR_B, False)
    assert '1000 used of 0' in pinned.in_use


def test_a_row_of_1_0_is_shown_and_synced_from(cloud, synced):
    row = stored_by('1.0')
    columns = ', '.join(f'`{name}` = :{name}' for name in row)
    cloud.sql(f'UPDATE rp_sync_agents SET {columns}', **row)
    sync = cloud.sync(synced)
    assert (sync['state'], sync['trigger']) == ('failed', 'changed')
    assert (sync['attempts'], sync['finished_revision']) == (1, 2)
    assert sync['error_code'] == 'invalid_report'
    assert "'br-c'" in sync['error_message']
    assert codes(sync) == ['capacity_in_use']

    # Only the row still knows of cmp1, and so what there is to withdraw.
    cloud.add_hypervisor('other')
    moved = {**agents.ovs('other', {'br-a': TEN_G}), 'host': 'cmp1'}
    cloud.sql(
        'UPDATE agents SET configurations = :json',
        json=json.dumps(moved['configurations']),
    )
    assert cloud.report(agents.restarted(moved))['state'] == 'synced'
    assert cloud.capacity() == {f'other:{agents.OVS}:br-a': both(TEN_G)}
