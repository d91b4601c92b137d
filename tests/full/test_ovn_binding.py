"""Guaranteed ports on the real ML2/OVN, with an SR-IOV agent beside it."""

import uuid

import pytest
from neutron.services.qos.drivers.ovn import driver as ovn_qos

from neutron_rp_sync.sandbox import agents
from tests.harness import ovn
from tests.harness.binding import FAILED, Binder
from tests.harness.cloud import EGRESS, IN_TREE, PACKETS, eventually
from tests.harness.ovn import cms_options
from tests.harness.tenant import Tenant

pytestmark = pytest.mark.needs(*ovn.PROGRAMS)

FQDN = 'short.example.org'
BR_A, BR_B = ovn.provider('br-a'), ovn.provider('br-b')
TUNNEL = ovn.provider('rp_tunnelled')
FQDN_BRIDGE = ovn.provider('br-a', FQDN)
NIC = f'cmp1:{agents.SRIOV}:ens1'
UNKNOWN = str(uuid.UUID(int=1))

PLUGINS = {
    'in-tree': IN_TREE,
    # Otherwise a withdrawn bridge is read at each pass, as on Neutron 26.
    'assisted': {'rp_sync': {'reserve_withdrawn': True}},
}
# By situation, host and provider: the vif_type with each of PLUGINS.
TABLE = {
    ('sound', 'cmp1', BR_A): ('ovs', 'ovs'),
    ('sound', 'cmp1', TUNNEL): ('ovs', 'ovs'),
    ('sound', 'cmp1', NIC): ('hw_veb', 'hw_veb'),
    ('sound', 'short', FQDN_BRIDGE): ('ovs', 'ovs'),
    ('sound', 'cmp1', UNKNOWN): (FAILED, FAILED),
    # Withdrawn, and in use.
    ('sound', 'cmp1', BR_B): (FAILED, 'ovs'),
    # Another host's. This yes is ML2/OVN's own: see the last row.
    ('sound', 'short', BR_A): ('ovs', 'ovs'),
    ('outage', 'cmp1', BR_A): (FAILED, 'ovs'),
    ('malformed', 'cmp1', BR_A): (FAILED, 'ovs'),
    ('malformed', 'cmp1', NIC): (FAILED, 'hw_veb'),
    ('malformed', 'short', BR_A): (FAILED, FAILED),
}


def with_tunnel(options):
    return options.replace('widths=', 'widths=rp_tunnelled:9:9;').replace(
        'visors=', 'visors=rp_tunnelled:cmp1;'
    )


@pytest.fixture
def central(full_plane):
    with ovn.running() as running:
        yield running
        full_plane.kill()
        full_plane.sql('DELETE FROM rp_sync_chassis')


def add_chassis(cloud, central, host, options):
    """Once the API has this chassis, it has every change before it too."""
    central.add(host, options, host=host)
    eventually(lambda: cloud.neutron.request('GET', f'/v2.0/agents/{host}').ok)


@pytest.mark.parametrize(
    'plugin',
    [
        pytest.param('in-tree', marks=pytest.mark.long),
        pytest.param('assisted', marks=pytest.mark.series),
    ],
)
def test_what_binds_on_ovn(full_plane, central, plugin):
    cloud = full_plane
    cloud.reset(central.neutron(**PLUGINS[plugin]))
    for hypervisor in ('cmp1', FQDN):
        cloud.add_hypervisor(hypervisor)
    add_chassis(cloud, central, 'cmp1', with_tunnel(cms_options(a=9, b=9)))
    cloud.heartbeat(agents.restarted(agents.sriov('cmp1', {'ens1': 9})))
    eventually(lambda: cloud.capacity().keys() == {BR_A, BR_B, TUNNEL, NIC})
    cloud.allocate(BR_B, 5)
    central.set('cmp1', with_tunnel(cms_options(a=9)))
    add_chassis(cloud, central, 'short', cms_options(FQDN, a=9))
    eventually(lambda: FQDN_BRIDGE in cloud.capacity())
    if plugin != 'in-tree':
        eventually(lambda: cloud.totals(BR_B) == {EGRESS: 5})
        cloud.settle()
    found = {}

    def bind_all(now):
        for situation, host, provider in TABLE:
            if situation == now:
                kind = {'physnet': 'physnet2', 'vnic_type': 'direct'}
                found[situation, host, provider] = ports.bind(
                    host, provider, **(kind if provider == NIC else {})
                )

    with Tenant(cloud) as tenant:
        ports = Binder(cloud, tenant)
        with cloud.proxy.recording() as requests:
            bind_all('sound')
        with cloud.proxy.refusing():
            bind_all('outage')
        malformed = cms_options('other', a='10G')
        add_chassis(cloud, central, 'other', malformed)
        bind_all('malformed')

    column = list(PLUGINS).index(plugin)
    assert found == {case: row[column] for case, row in TABLE.items()}
    assert bool(requests) == (plugin == 'in-tree')


@pytest.mark.long
@pytest.mark.parametrize(
    'plugins',
    [pytest.param('qos,rp_sync', marks=pytest.mark.series), 'rp_sync,qos'],
)
def test_a_packet_rate_binds(full_plane, central, plugins):
    cloud, agent = full_plane, ovn.provider()
    # With a limit, Neutron answers 500 for the list of rule types.
    options = {'service_plugins': plugins, 'pagination_max_limit': -1}
    cloud.reset(central.neutron('ovn', DEFAULT=options))
    types = cloud.neutron.call('GET', '/v2.0/qos/rule-types')['rule_types']
    assert {each['type'] for each in types} == set(ovn_qos.SUPPORTED_RULES)
    cloud.add_hypervisor('cmp1')
    add_chassis(cloud, central, 'cmp1', f'{cms_options(a=9)},{ovn.RATE}=:50')
    eventually(lambda: cloud.capacity().keys() == {BR_A, agent})
    with Tenant(cloud) as tenant:
        for amounts in ({'packets': 10}, {'packets': 20, 'egress': 5}):
            bound = tenant.schedule(tenant.port(**amounts), 'cmp1')
            assert bound['binding:vif_type'] == 'ovs'
        assert cloud.read(agent, 'usages') == {PACKETS: 30}
