"""An OVN cloud goes from release 1.0 to this one, and back."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import ovn
from tests.harness.cloud import both, eventually
from tests.harness.ovn import cms_options
from tests.harness.proxy import writes
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

pytestmark = [pytest.mark.long, pytest.mark.needs(*ovn.PROGRAMS)]

BR_A, LEFT_BEHIND = ovn.provider('br-a'), ovn.provider('br-b', 'cmp2')
NIC = agents.sriov('cmp1', {'ens1': 9})


@pytest.fixture
def central(full_plane):
    with ovn.running() as central:
        yield central
        full_plane.kill()
    full_plane.plane.releases = {}


def test_a_rolling_upgrade_and_the_way_back(full_plane, central, release_1_0):
    cloud, plane = full_plane, full_plane.plane
    old = dict.fromkeys(plane.neutron_processes, release_1_0)

    def change(total):
        with cloud.proxy.recording() as requests:
            central.set('ch1', cms_options(a=total))
            eventually(lambda: cloud.totals(BR_A) == both(total))
            cloud.proxy.wait_until_idle(2)
        return len(writes(requests))

    def assert_a_port_binds():
        provider = cloud.provider(BR_A)['uuid']
        with Tenant(cloud) as tenant:
            bound = tenant.bind(tenant.port(egress=800), '', 'cmp1', provider)
        assert bound['binding:vif_type'] == 'ovs'

    # Under 1.0, ML2/OVN writes, and leaves a bridge in use on offer.
    plane.releases = dict(old)
    cloud.kill()
    cloud.reset(central.neutron())
    for host in ('cmp1', 'cmp2'):
        cloud.add_hypervisor(host)
    central.add('ch1', cms_options(a=1000))
    central.add('ch2', cms_options('cmp2', b=20), host='cmp2')
    assert cloud.report(NIC)['state'] == 'synced'
    eventually(lambda: len(cloud.capacity()) == 3)
    servers = {name: cloud.allocate(name, 5) for name in (BR_A, LEFT_BEHIND)}
    central.set('ch2', cms_options('cmp2', a=10))
    eventually(lambda: len(cloud.capacity()) == 4)
    cloud.proxy.wait_until_idle(2)
    assert cloud.candidates('physnet1') == [LEFT_BEHIND]
    assert ovn.sync(cloud, 'ch1') == {}

    # The first new process withdraws that bridge, and writes nothing else.
    with cloud.proxy.recording() as requests:
        del plane.releases['neutron-periodic']
        plane.reconfigure('neutron-periodic', {})
        eventually(lambda: cloud.candidates('physnet1') == [], 180)
        cloud.settle()
    assert {request.path for request in writes(requests)} == {
        f'/resource_providers/{cloud.provider(LEFT_BEHIND)["uuid"]}'
        '/inventories'
    }
    # Until its API is upgraded too, the two write the same.
    change(1100)
    assert_a_port_binds()

    plane.releases = {}
    with cloud.proxy.recording() as requests:
        cloud.restart(central.neutron())
        cloud.audit(seconds=180)
    assert writes(requests) == []
    for name in ('ch1', 'ch2'):
        assert ovn.sync(cloud, name)['state'] == 'synced'
    assert change(1200) == 1
    assert_a_port_binds()

    # Leave for 1.0 a drained bridge, and a chassis that has vanished.
    drained = ovn.provider('br-a', 'cmp2')
    Shell(cloud)('provider set --disable', drained)
    assert cloud.totals(drained) == {}
    central.add('ch3', None, host='cmp3')
    ovn.wait_for(cloud, 'ch3', state='synced')
    central.remove('ch3')
    ovn.wait_for(cloud, 'ch3', alive=False)

    plane.releases = old
    cloud.restart(central.neutron())
    eventually(lambda: cloud.totals(drained) == both(10))
    assert change(1300) > 1
    assert_a_port_binds()
    cloud.audit(seconds=180)
    assert cloud.report(agents.restarted(NIC))['state'] == 'synced'
    assert cloud.candidates('physnet1') == []
    for name, server in servers.items():
        assert list(cloud.read(name, 'allocations')) == [server]
