"""When Neutron's connection drops, a command still says what it did."""

import contextlib
import json

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import AGENT_RP, BR_A, BR_B, cmp1
from tests.harness.proxy import RESET, Proxy, writes

pytestmark = pytest.mark.stepped


@pytest.fixture
def drop(cloud, run):
    @contextlib.contextmanager
    def through_a_proxy():
        proxy = Proxy(cloud.neutron.port)
        proxy.start()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cloud.neutron, 'url', proxy.url)
            try:
                yield proxy
            finally:
                proxy.stop()

    def drop(command, after):
        """Return the rows of a command that is cut off after some writes."""
        with through_a_proxy() as proxy:
            proxy.fault = lambda request: (
                RESET if len(writes(proxy.requests)) > after else None
            )
            done = run(f'{command} -f json', status=1)
        assert 'the last change may have been made' in done.stderr
        assert len(writes(proxy.requests)) == after + 1
        return json.loads(done.stdout)

    return drop


@pytest.mark.smoke
def test_prune(cloud, synced, drop):
    cloud.delete_agent(cmp1())
    rows = drop('provider prune --all', after=1)
    assert [(row['Name'], row['Result']) for row in rows] == [
        (BR_A, 'deleted'),
        (BR_B, 'unknown'),
        (AGENT_RP, 'left'),
    ]
    assert sorted(cloud.tree()) == [AGENT_RP, BR_B]


def test_set(cloud, run, synced, drop):
    (row,) = drop('provider set --host cmp1 --disable', after=1)
    assert run.column('Name', 'provider list --disabled') == [row['Name']]


def test_resync(cloud, synced, drop):
    cloud.report(agents.sriov('cmp1', {'ens1': 5}))
    (row,) = drop('resync --all --wait --timeout 0.1', after=1)
    asked = cloud.sql(
        "SELECT agent_id FROM rp_sync_history WHERE action = 'resync'"
    )
    assert asked == [(row['ID'],)]


def test_repair(cloud, stand_in, synced, drop):
    cloud.add_memory('cmp1')
    leaks = {stand_in.add_server(id=cloud.allocate(BR_A, 5)) for _ in range(3)}
    # Three first looks, and the first of the second.
    (row,) = drop('allocation repair --all', after=4)
    assert row['Result'] == 'repaired'
    assert set(cloud.read(BR_A, 'allocations')) == leaks - {row['Consumer ID']}
