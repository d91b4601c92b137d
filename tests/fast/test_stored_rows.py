"""What a release stored opens whole in every later one.

Each file of ``tests/data/rows`` is a row of ``rp_sync_agents`` as a release
wrote it. Add one when the format changes, and edit none.
"""

import json
import pathlib

import pytest

from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import AGENT_RP, BR_A, BR_B, TEN_G, both, cmp1, codes

ROWS = pathlib.Path(__file__).parents[1] / 'data' / 'rows'


def stored_by(release):
    return json.loads((ROWS / f'{release}.json').read_text())


def test_the_cache_of_1_0_keeps_its_meaning():
    stored = stored_by('1.0')['memory']
    loaded = LastWritten.load(stored)
    assert LastWritten.load(loaded.dump()).dump() == loaded.dump()
    tree = loaded.tree('cmp1')
    assert tree.root_name == 'cmp1'
    by_device = {record.device: record for record in tree.records.values()}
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


LATER = {
    'error_code': lambda old: 'moon_phase',
    'trigger': lambda old: 'moon_phase',
    'warnings': lambda old: (
        '[{"code": "moon", "message": "Full", "level": 1}]'
    ),
}
BROKEN = [
    ('memory', lambda old: '{"cmp1": {"records": 5}}'),
    ('warnings', lambda old: '[5]'),
]


@pytest.mark.parametrize(('column', 'edit'), [*LATER.items(), *BROKEN])
def test_what_this_release_does_not_know_is_passed_over(
    cloud, synced, column, edit
):
    def store():
        row = 'WHERE agent_id = :id'
        ((old,),) = cloud.sql(
            f'SELECT `{column}` FROM rp_sync_agents {row}', id=synced['id']
        )
        cloud.sql(
            f'UPDATE rp_sync_agents SET `{column}` = :new {row}',
            new=edit(old),
            id=synced['id'],
        )

    cloud.add_hypervisor('cmp2')
    cloud.report(agents.ovs('cmp2', {'br-a': 5}))
    right = cloud.tree()
    store()
    assert cloud.sync(synced)['id'] == synced['id']
    cloud.delete_provider(f'cmp2:{agents.OVS}:br-a')
    cloud.delete_provider(BR_A)
    cloud.audit()
    assert cloud.tree() == right

    store()
    assert cloud.report(cmp1(a=5))['state'] == 'synced'
    assert cloud.totals(BR_A) == both(5)
