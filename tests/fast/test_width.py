"""Every table, and the text under it, fits a terminal of 80 columns."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import TEN_G

pytestmark = pytest.mark.stepped


@pytest.mark.parametrize(
    'host',
    [
        'cmp1',
        pytest.param('compute-0117.rack4.example.org', marks=pytest.mark.long),
    ],
)
def test_no_line_is_longer(cloud, stand_in, run, tenant, host):
    cloud.add_hypervisor(host)
    cloud.add_memory(host)
    both = {'br-a': 22_500_000, 'br-b': TEN_G}
    cloud.report(agents.ovs(host, both, packet_rate=5000))
    cloud.report(agents.ovs(host, {'br-a': 22_500_000}, packet_rate=5000))
    cloud.report(agents.sriov('lost', {'ens5f0': TEN_G}))
    bridge = f'{host}:{agents.OVS}:br-a'
    stand_in.add_server(host, id=cloud.allocate(bridge, 2_500_000))
    port, provider = tenant.port(egress=1_250_000), cloud.provider(bridge)
    server = stand_in.add_server(host)
    tenant.bind(port, server, host, provider['uuid'])
    cloud.audit()
    cloud.write(bridge, 'traits', [])

    too_wide = []
    for words in (
        ['sync list'],
        ['sync list --long'],
        ['sync show lost'],
        ['sync show', host],
        ['sync status'],
        ['resync --dry-run', host],
        ['resync --wait', host],
        ['capacity list'],
        ['capacity list --by-host'],
        ['capacity fit', port],
        ['allocation list'],
        ['allocation repair --all --dry-run'],
        ['provider prune --all --dry-run'],
        ['provider set --disable --disable-reason', 'long ' * 40, bridge],
        ['provider list'],
        ['provider show', bridge],
        ['sync history'],
    ):
        done = cloud.plane.openstack(
            'network', 'agent', *words[0].split(), *words[1:]
        )
        assert done.stdout.startswith('+-'), (words, done.stderr)
        too_wide += [x for x in done.stdout.splitlines() if len(x) > 80]
    assert too_wide == []
