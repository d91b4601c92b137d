"""The guarantee from end to end on OVN, with a real ovn-controller."""

import pytest

from tests.harness import allocations, ovn
from tests.harness.cloud import EGRESS, TEN_G, both, eventually
from tests.harness.manual import Steps
from tests.harness.servers import HOSTS, agent
from tests.harness.tenant import Tenant

pytestmark = [
    pytest.mark.long,
    pytest.mark.needs(*ovn.PROGRAMS, 'ovn-controller', 'ovs-vswitchd'),
]

BR_A = ovn.provider('br-a')
GUARANTEE = {EGRESS: 1_000_000}


@pytest.fixture
def controller(cloud, nova, options):
    """Move Neutron to OVN, with a chassis on cmp1 that offers nothing yet."""
    for host in HOSTS:
        cloud.report(agent(host, a=None))
    # ML2/OVN fails a port whose security group it has not made itself, and
    # earlier tests leave each project's default group.
    groups = '/v2.0/security-groups'
    for group in cloud.neutron.call('GET', groups)['security_groups']:
        cloud.neutron.call('DELETE', f'{groups}/{group["id"]}')
    with (
        ovn.running() as central,
        ovn.controller(central, 'ch1', 'cmp1') as controller,
    ):
        cloud.restart(central.neutron(**options))
        ovn.after(cloud, 'ch1', controller.start)
        yield controller
        cloud.kill()
    cloud.sql('DELETE FROM rp_sync_chassis')
    for name in (BR_A, ovn.provider()):
        cloud.delete_provider(name)
    # It may have cached them by now, and would then fail every boot.
    nova.restart_computes('cmp1')


# The controller comes first, so that the servers are deleted while it runs.
def test_the_manual_s_example_and_changes_in_use(
    controller, cloud, nova, servers, shell
):
    steps = Steps(
        'ovn.rst',
        'Offer a bridge',
        cloud.plane.client_environment() | controller.environment,
    )
    steps.next()
    eventually(lambda: cloud.capacity().get(BR_A) == both(TEN_G))
    cloud.settle()
    assert 'synced' in steps.next()
    assert BR_A in steps.next()

    steps = Steps(
        'guarantees.rst', 'Sell a tier', cloud.plane.client_environment()
    )
    with Tenant(cloud, subnets=True) as tenant:
        network = tenant.network(name='net0', shared=True)
        for _ in range(4):
            steps.next(PROJECT='member', NETWORK='net0')
        steps.next(FLAVOR='small', IMAGE=nova.image)
        shown = steps.next()
        assert '| ovs ' in shown
        assert cloud.provider(BR_A)['uuid'] in shown
        (server,) = servers.all()
        assert servers.held(server) == {BR_A: GUARANTEE}
        shell('allocation list --check')

        allocations.edit(cloud, server, BR_A, {})
        assert allocations.brief(cloud) == [('missing', server, GUARANTEE, {})]
        allocations.repair(cloud, server)
        assert servers.held(server) == {BR_A: GUARANTEE}

        # A second port, which gains its guarantee while the server runs.
        plain = tenant.port(
            fields={
                'project_id': servers.show(server)['tenant_id'],
                'network_id': network,
            }
        )
        servers.attach(server, plain)
        too_much = {'port': {'qos_policy_id': tenant.policy(egress=TEN_G)}}
        refused = cloud.neutron.request(
            'PUT', f'/v2.0/ports/{plain}', json=too_much
        )
        assert refused.status_code == 409
        policy = tenant.policy(egress=100)
        bound = tenant.update(plain, qos_policy_id=policy)
        assert servers.held(server) == {BR_A: {EGRESS: 1_000_100}}
        assert bound['binding:vif_type'] == 'ovs'

        controller.switch.plug(bound)
        eventually(lambda: tenant.show(plain)['status'] == 'ACTIVE')
        assert tenant.set_rule(policy, 'egress', 300).ok
        assert servers.held(server) == {BR_A: {EGRESS: 1_000_300}}
        eventually(lambda: controller.read_min_rate(plain) == 300_000)
        assert tenant.show(plain)['status'] == 'ACTIVE'
        assert allocations.brief(cloud) == []

        servers.delete(server)
        cloud.openstack('port', 'delete', 'port0')
        cloud.openstack('network', 'qos', 'policy', 'delete', 'gold')
