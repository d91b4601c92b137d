"""Networks with several physnets, on the real Nova.

cmp1 is in the first rack, on physnet0. cmp2 is in the second, on physnet1.
cmp3 is on both.
"""

import contextlib

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, ovn, racks
from tests.harness.cloud import EGRESS, amend, eventually
from tests.harness.servers import KBPS

pytestmark = [
    pytest.mark.long,
    pytest.mark.needs(*ovn.PROGRAMS),
    pytest.mark.neutron(
        {'DEFAULT': {'service_plugins': 'qos,rp_sync,segments'}}
    ),
]
MAPPINGS = {
    'cmp1': {'physnet0': 'br-a'},
    'cmp2': {'physnet1': 'br-b'},
    'cmp3': {'physnet0': 'br-a', 'physnet1': 'br-b'},
}


def heartbeat(host):
    state = agents.ovs(host, dict.fromkeys(MAPPINGS[host].values(), KBPS))
    return agents.restarted(amend(state, bridge_mappings=MAPPINGS[host]))


def list_having(cloud, network):
    """Leave out the orphans of other tests' hosts."""
    having = racks.list_having(cloud, network)
    return [name for name in having if name.partition(':')[0] in MAPPINGS]


@contextlib.contextmanager
def on_ovs(cloud, nova, options):
    for host in MAPPINGS:
        cloud.report(heartbeat(host))
    yield agents.OVS
    cloud.report(agents.ovs('cmp3', {}))
    cloud.delete_agent(heartbeat('cmp3'))


@contextlib.contextmanager
def on_ovn(cloud, nova, options):
    for host in 'cmp1', 'cmp2':
        cloud.report(agents.ovs(host, {}))
    # ML2/OVN fails a port whose security group it has not made itself.
    groups = '/v2.0/security-groups'
    for group in cloud.neutron.call('GET', groups)['security_groups']:
        cloud.neutron.call('DELETE', f'{groups}/{group["id"]}')
    with ovn.running() as central:
        cloud.restart(central.neutron(**options))
        for host, bridges in MAPPINGS.items():
            offer = {name[-1]: KBPS for name in bridges.values()}
            mappings = ','.join(map(':'.join, bridges.items()))
            central.add(host, ovn.cms_options(host, **offer), host, mappings)
            ovn.wait_for(cloud, host, state='synced')
        yield ovn.CONTROLLER
        cloud.kill()
    cloud.sql('DELETE FROM rp_sync_chassis')
    for name in sorted(cloud.tree(), reverse=True):
        if ovn.CONTROLLER in name:
            cloud.delete_provider(name)
    # They may have cached those by now, and would then fail every boot.
    nova.restart_computes(*MAPPINGS)


@pytest.fixture(scope='module')
def _third_host(nova):
    nova.start_computes({'cmp3': 'cmp3'})
    yield
    nova.retire('cmp3')


@pytest.fixture(params=[on_ovs, on_ovn])
def driver(request, cloud, nova, options, _third_host):
    """Name it before ``servers``, which must be deleted while it runs."""
    with request.param(cloud, nova, options) as agent_type:
        yield agent_type


class Guest:
    """A server with one port, whose allocation is checked after each step."""

    def __init__(self, cloud, servers, tenant, driver, host, **fields):
        self._cloud, self._servers, self._tenant = cloud, servers, tenant
        self._driver, self._amount = driver, 1000
        self.port = tenant.port(fields=fields, egress=self._amount)
        self.id = servers.boot(self.port, host=host)

    def find(self):
        """Return the host and the bridge that ML2 bound, and check them."""
        host = self._servers.host(self.id)
        # ML2/OVN records the first segment that the host reaches, even for
        # a port whose address is in another.
        by_address = self._driver == ovn.CONTROLLER and self._cloud.sql(
            'SELECT physical_network FROM networksegments s '
            'JOIN subnets n ON n.segment_id = s.id '
            'JOIN ipallocations a ON a.subnet_id = n.id WHERE port_id = :port',
            port=self.port,
        )
        ((physnet,),) = by_address or self._cloud.sql(
            'SELECT physical_network FROM networksegments s JOIN '
            'ml2_port_binding_levels l ON l.segment_id = s.id '
            'WHERE port_id = :port AND host = :host',
            port=self.port,
            host=host,
        )
        bridge = MAPPINGS[host][physnet]
        assert self._servers.held(self.id) == {
            f'{host}:{self._driver}:{bridge}': {EGRESS: self._amount}
        }
        return host, bridge

    def migrate(self, host=None):
        body = {'host': host}
        self._servers.do(self.id, 'migrate', body, 'VERIFY_RESIZE')
        return self.find()

    def revert(self):
        self._servers.revert(self.id)
        return self.find()

    def swap_detach_and_move(self):
        self._amount += 1000
        policy = self._tenant.policy(egress=self._amount)
        assert self._servers.put('port', self.port, qos_policy_id=policy).ok
        before = self.find()
        self._servers.detach(self.id, self.port)
        assert self._servers.held(self.id) == {}
        self._servers.attach(self.id, self.port)
        assert self.find() == before
        moved = self.migrate()
        self._servers.confirm(self.id)
        return moved


@pytest.fixture
def boot(cloud, driver, servers, tenant):
    return lambda host, **fields: Guest(
        cloud, servers, tenant, driver, host, **fields
    )


def test_a_routed_network(cloud, driver, boot, tenant):
    network, _, subnets = racks.make_network(cloud, tenant, routed=True)
    racks.wait_until_ready(cloud, network)
    second = boot(
        None, network_id=network, fixed_ips=[{'subnet_id': subnets[1]}]
    )
    places = {second.find(), second.swap_detach_and_move()}
    for _ in range(2):
        cloud.audit()
    assert second.migrate() != second.revert()
    assert places == {('cmp2', 'br-b'), ('cmp3', 'br-b')}
    for host, bridge in ('cmp1', 'br-a'), ('cmp2', 'br-b'):
        guest = boot(host, network_id=network)
        assert guest.find() == (host, bridge)
        assert guest.swap_detach_and_move() == ('cmp3', bridge)
    assert allocations.findings(cloud) == []


def test_a_layer_2_network(cloud, driver, boot, servers, tenant):
    network, *_ = racks.make_network(cloud, tenant, routed=False)
    racks.wait_until_ready(cloud, network)
    guest = boot('cmp1', network_id=network)
    assert guest.migrate('cmp2') == ('cmp2', 'br-b')
    cloud.audit()
    assert guest.revert() == ('cmp1', 'br-a')
    guest.swap_detach_and_move()
    for _ in range(3):
        assert boot('cmp3', network_id=network).find() == ('cmp3', 'br-a')
    assert allocations.findings(cloud) == []


@pytest.mark.parametrize('driver', [on_ovs], indirect=True)
def test_from_the_in_tree_plugin_and_back(
    cloud, driver, boot, options, servers, tenant
):
    def switch_to_in_tree():
        cloud.restart(
            options
            | {'DEFAULT': {'service_plugins': 'qos,placement,segments'}}
        )
        for host in MAPPINGS:
            assert cloud.report_in_tree(heartbeat(host))

    switch_to_in_tree()
    network, *_ = racks.make_network(cloud, tenant, routed=False)
    old = boot('cmp1', network_id=network)
    old.migrate('cmp3')
    cloud.restart(options)
    racks.wait_until_ready(cloud, network)
    assert old.revert() == ('cmp1', 'br-a')
    old.swap_detach_and_move()
    new = boot('cmp2', network_id=network)

    switch_to_in_tree()
    assert list_having(cloud, network) == []
    for guest in old, new:
        guest.find()
        guest.migrate()
        servers.confirm(guest.id)
        guest.swap_detach_and_move()
    cloud.restart(options)


@pytest.mark.parametrize('driver', [on_ovs], indirect=True)
def test_a_revert_after_the_segments_have_changed(
    cloud, driver, boot, servers, tenant
):
    network, segments, _ = racks.make_network(cloud, tenant, routed=False)
    racks.wait_until_ready(cloud, network)
    guest = boot('cmp1', network_id=network)
    guest.migrate('cmp3')
    cloud.neutron.call('DELETE', f'/v2.0/segments/{segments[1]}')
    eventually(lambda: list_having(cloud, network) == [])
    assert guest.revert() == ('cmp1', 'br-a')
    guest.migrate('cmp3')
    racks.add_segment(tenant, network, 'physnet1')
    racks.wait_until_ready(cloud, network)
    assert guest.revert() == ('cmp1', 'br-a')
    guest.swap_detach_and_move()
