"""Each how-to that needs Nova runs as written, and does what it says."""

import re

import pytest

from tests.harness import allocations
from tests.harness.allocations import brief
from tests.harness.cloud import EGRESS, PACKETS
from tests.harness.manual import Steps
from tests.harness.servers import HOSTS, agent, bridge

BR_A = bridge('cmp1')
GUARANTEE = {EGRESS: 8000}
long = pytest.mark.long


@pytest.fixture
def how_to(cloud, nova):
    environment = cloud.plane.client_environment() | nova.environment
    return lambda title, page='allocations.rst': Steps(
        page, title, environment
    )


@long
def test_from_an_ini_file_to_a_bound_port(cloud, nova, servers, how_to):
    steps = how_to('From an ini file to a bound port', 'configure.rst')
    # So that the server boots on cmp1.
    cloud.report(agent('cmp2', a=None))
    assert BR_A in steps.next()
    while len(steps.commands) > 2:
        steps.next()
    steps.next(FLAVOR='small', IMAGE=nova.image)
    (server,) = servers.all()
    servers.wait(server)
    assert server in steps.next()
    assert servers.held(server) == {
        BR_A: {EGRESS: 1000},
        'cmp1:Open vSwitch agent': {PACKETS: 100},
    }
    servers.delete(server)
    cloud.openstack('port', 'delete', 'port0')
    cloud.openstack('network', 'delete', 'fast')


@long
def test_after_placement_is_rebuilt(cloud, nova, servers, tenant, how_to):
    steps = how_to('After Placement is rebuilt or restored')
    server = servers.boot(tenant.port(egress=8000, packets=10))
    before = allocations.resources(cloud, server)
    nova.stop_computes(*HOSTS)
    cloud.wipe_placement()

    nova.restart_computes(*HOSTS)
    steps.next()
    assert BR_A in cloud.candidates('physnet0', 2000)
    assert BR_A not in cloud.candidates('physnet0', 2001)
    assert brief(cloud) == [
        ('missing', server, GUARANTEE, {}),
        ('missing', server, {PACKETS: 10}, {}),
    ]
    steps.next()
    assert servers.held(server) == {}
    cloud.audit()
    assert steps.next() == 'No finding.\n'
    assert steps.commands == []
    assert allocations.resources(cloud, server) == before
    cloud.settle()
    assert BR_A in cloud.candidates('physnet0', 2000)
    assert BR_A not in cloud.candidates('physnet0', 2001)


@long
def test_a_server_that_moved_since_the_backup(cloud, nova, servers, tenant):
    server = servers.boot(tenant.port(egress=8000))
    backup = allocations.read(cloud, server)
    servers.live_migrate(server)
    sound = allocations.resources(cloud, server)
    generation = allocations.read(cloud, server)['consumer_generation']
    backup['consumer_generation'] = generation
    cloud.placement.call('PUT', f'/allocations/{server}', json=backup)

    cures = {f['finding']: f['cure'] for f in allocations.findings(cloud)}
    assert 'Its guaranteed ports are on cmp2.' in cures['leaked']
    command = re.search('"nova-manage (.*?)"', cures['missing'])[1]
    nova.manage(*command.split())
    for _ in range(2):
        cloud.audit()
    assert allocations.resources(cloud, server) == sound


@pytest.mark.parametrize(
    'how', ['unbound', pytest.param('deleted', marks=long)]
)
def test_a_bridge_is_full(cloud, servers, tenant, how_to, how):
    steps = how_to('A bridge is full and nothing runs on it')
    port = tenant.port(egress=10_000)
    server = servers.boot(port)
    if how == 'unbound':
        tenant.update(port, host_id='')
    else:
        cloud.neutron.call('DELETE', f'/v2.0/ports/{port}')
    assert BR_A not in cloud.candidates('physnet0')

    assert server in steps.next(PROVIDER=BR_A)
    assert 'no guaranteed port that is bound' in steps.next(HOST='cmp1')
    assert steps.commands == []
    for _ in range(2):
        cloud.audit()
    assert BR_A in cloud.candidates('physnet0', 10_000)
    assert servers.show(server)['status'] == 'ACTIVE'


@long
def test_a_server_is_given_a_guarantee(cloud, servers, tenant, how_to):
    steps = how_to("Change a running server's guarantee")
    port = tenant.port()
    server = servers.boot(port)
    policy = tenant.policy(egress=1000)
    steps.next(POLICY=policy, PORT=port)
    assert servers.held(server) == {BR_A: {EGRESS: 1000}}
    assert cloud.provider(BR_A)['uuid'] in steps.next(PORT=port)
    shown = cloud.neutron.call('GET', f'/v2.0/qos/policies/{policy}')
    steps.next(POLICY=policy, RULE=shown['policy']['rules'][0]['id'])
    assert steps.commands == []
    assert servers.held(server) == {BR_A: GUARANTEE}


@long
@pytest.mark.parametrize('finding', ['missing', 'leaked'])
def test_a_revert_fails_if_it_began_before_the_audit_mended(
    cloud, servers, tenant, finding
):
    server = servers.boot(tenant.port(egress=8000))
    amounts = {EGRESS: 9000} if finding == 'leaked' else {}
    allocations.edit(cloud, server, BR_A, amounts)
    assert [each[0] for each in brief(cloud)] == [finding]
    servers.migrate(server)
    servers.revert(server, status='ERROR')


@long
def test_retire_a_nic_and_a_host(cloud, nova, servers, tenant, how_to):
    steps = how_to('Retire a NIC or a host')
    nova.start_computes({'old': 'old'})
    agent_id = cloud.report(agent('old'))['id']
    nic = bridge('old')
    port = tenant.port(egress=8000)
    server = servers.boot(port, host='old')

    steps.next(PROVIDER=nic)
    cloud.settle()
    assert nic not in cloud.candidates('physnet0')
    shown = steps.next(PROVIDER=nic)
    assert server in shown
    assert port in shown
    steps.next(SERVER=server)
    servers.wait(server)
    cloud.report(agent('old', a=None))
    assert cloud.totals(nic) == {}
    assert servers.held(server) == {bridge(servers.host(server)): GUARANTEE}

    steps.next(HOST='old')
    steps.next(HOST='old')
    cloud.settle()
    assert not [
        n for n in cloud.candidates('physnet1') if n.startswith('old:')
    ]
    nova.stop_computes('old')
    steps.next(HOST='old')
    steps.next(AGENT=agent_id)
    steps.next(HOST='old')
    assert not [name for name in cloud.tree() if name.startswith('old:')]
    (service,) = nova.call('GET', '/os-services?host=old')['services']
    steps.next(SERVICE=service['id'])
    assert steps.commands == []
    assert cloud.provider('old') is None
