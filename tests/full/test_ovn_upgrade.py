"""An OVN cloud goes from an earlier release to this one."""

import pytest

from tests.harness import ovn, releases
from tests.harness.cloud import PROVIDERS, both, eventually
from tests.harness.ovn import cms_options
from tests.harness.tenant import Tenant

pytestmark = [pytest.mark.long, pytest.mark.needs(*ovn.PROGRAMS)]

BR_A = ovn.provider('br-a')
DISABLED, WITHDRAWN = (ovn.provider(name, 'cmp2') for name in ('br-a', 'br-b'))


@pytest.fixture
def central(full_plane):
    with ovn.running() as central:
        yield central
        full_plane.kill()


@pytest.mark.parametrize('release', ['1.0', '1.1'])
def test_an_upgrade_keeps_the_chassis(full_plane, central, installed, release):
    # Under 1.0 it is ML2/OVN that writes, and we store nothing of a chassis.
    cloud, stores = full_plane, release != '1.0'
    with releases.running(cloud, installed(release), central.neutron()):
        for host in ('cmp1', 'cmp2'):
            cloud.add_hypervisor(host)
        central.add('ch1', cms_options(a=1000))
        central.add('ch2', cms_options('cmp2', b=20), host='cmp2')
        eventually(lambda: len(cloud.capacity()) == 2)
        servers = {name: cloud.allocate(name, 5) for name in (BR_A, WITHDRAWN)}
        central.set('ch2', cms_options('cmp2', a=10))
        eventually(lambda: len(cloud.capacity()) == 3)
        if stores:
            cloud.neutron.call(
                'PUT',
                f'{PROVIDERS}/{cloud.provider(DISABLED)["uuid"]}',
                json={'agent_resource_provider': {'disabled': True}},
            )
            central.add('ch3', None, host='cmp3')
            ovn.wait_for(cloud, 'ch3', state='synced')
            central.remove('ch3')
            ovn.wait_for(cloud, 'ch3', alive=False)
        cloud.settle()
        cloud.proxy.wait_until_idle(2)

    cloud.restart(central.neutron(rp_sync={'sync_ovn_chassis': False}))
    for name in ('ch1', 'ch2'):
        ovn.wait_for(cloud, name, state='synced')
    cloud.audit(seconds=180)
    assert cloud.candidates('physnet1') == []
    assert sorted(cloud.candidates('physnet0')) == (
        [BR_A] if stores else [BR_A, DISABLED]
    )
    if stores:
        assert ovn.sync(cloud, 'ch3')['alive'] is False
    for name, server in servers.items():
        assert list(cloud.read(name, 'allocations')) == [server]

    central.set('ch1', cms_options(a=1200))
    eventually(lambda: cloud.totals(BR_A) == both(1200))
    with Tenant(cloud) as tenant:
        provider = cloud.provider(BR_A)['uuid']
        bound = tenant.bind(tenant.port(egress=800), '', 'cmp1', provider)
    assert bound['binding:vif_type'] == 'ovs'
