"""Each how-to that needs Nova runs as written, and does what it says."""

import re

import pytest

from tests.harness import allocations
from tests.harness.allocations import brief
from tests.harness.cloud import EGRESS, PACKETS, TEN_G, eventually
from tests.harness.manual import Steps
from tests.harness.servers import HOSTS, agent, bridge
from tests.harness.tenant import Tenant

BR_A = bridge('cmp1')
GUARANTEE = {EGRESS: 8000}
long = pytest.mark.long


@pytest.fixture
def how_to(cloud, nova):
    environment = cloud.plane.client_environment() | nova.environment
    return lambda title, page='how-to.rst': Steps(page, title, environment)


@long
def test_sell_a_tier_and_raise_it(cloud, nova, servers, how_to):
    sections = 'Sell a tier', 'Raise a tier that is in use', 'Set a quota'
    steps = how_to(sections, 'guarantees.rst')
    cloud.report(agent('cmp1', a=TEN_G))
    path = '/v3/projects?name=admin'
    (project,) = cloud.plane.keystone.call('GET', path)['projects']
    with Tenant(cloud, project['id'], subnets=True) as tenant:
        steps.next()
        steps.next()
        assert servers.project_id in steps.next(PROJECT='member')
        steps.next(NETWORK=tenant.network())
        steps.next(FLAVOR='small', IMAGE=nova.image)
        (server,) = servers.all()
        assert servers.held(server) == {BR_A: {EGRESS: 1_000_000}}
        provider = cloud.provider(BR_A)['uuid']
        assert provider in steps.next()
        assert server in steps.next(PROVIDER=provider)

        policy = tenant.policy(egress=2_000_000)
        steps.next(POLICY=policy)
        assert servers.held(server) == {BR_A: {EGRESS: 2_000_000}}
        rule = re.search(r'^\| ([\w-]{36}) ', steps.next(POLICY=policy), re.M)[
            1
        ]
        steps.next(POLICY=policy, RULE=rule)
        assert servers.held(server) == {BR_A: {EGRESS: 8_000_000}}
        assert f"'{EGRESS}': 8000000" in steps.next(SERVER_ID=server)

        steps.next(PROJECT='admin')
        shown = steps.next(PROJECT='admin')
        assert re.search(r'guaranteed_egress_kbps\W+10000000\W+8000000', shown)
        assert steps.commands == []
        servers.delete(server)
        cloud.openstack('port', 'delete', 'port0')
        cloud.openstack('network', 'qos', 'policy', 'delete', 'gold')
        cloud.openstack('quota', 'delete', '--network', 'admin')


@long
def test_make_room_for_a_refused_guarantee(servers, tenant, how_to):
    steps = how_to('A request gets 409 or 503', 'troubleshooting.rst')
    port = tenant.port(egress=1000)
    server = servers.boot(port)
    servers.boot(tenant.port(egress=8000))
    more = tenant.policy(egress=8000)
    assert servers.put('port', port, qos_policy_id=more).status_code == 409

    assert 'cmp2' in steps.next()
    steps.next(HOST='cmp2', SERVER_ID=server)
    assert steps.commands == []
    servers.wait(server)
    # Nova ends the migration a while after the server is ACTIVE again.
    eventually(lambda: servers.put('port', port, qos_policy_id=more).ok)
    assert servers.held(server) == {bridge('cmp2'): GUARANTEE}


@long
def test_after_placement_is_rebuilt(cloud, nova, servers, tenant, how_to):
    steps = how_to('Rebuild or restore Placement')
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


@long
@pytest.mark.parametrize('how', ['unbound', 'deleted'])
def test_a_bridge_is_full(cloud, servers, tenant, how_to, how):
    steps = how_to('Findings', 'troubleshooting.rst')
    port = tenant.port(egress=10_000)
    server = servers.boot(port)
    if how == 'unbound':
        tenant.update(port, host_id='')
    else:
        cloud.neutron.call('DELETE', f'/v2.0/ports/{port}')
    assert BR_A not in cloud.candidates('physnet0')

    assert 'no guaranteed port that is bound' in steps.next()
    assert 'repaired' in steps.next()
    assert steps.commands == []
    assert BR_A in cloud.candidates('physnet0', 10_000)
    assert servers.show(server)['status'] == 'ACTIVE'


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
    steps = how_to(['Drain or retire a NIC or a bridge', 'Retire a host'])
    nova.start_computes({'old': 'old'})
    agent_id = cloud.report(agent('old'))['id']
    nic = bridge('old')
    port = tenant.port(egress=8000)
    server = servers.boot(port, host='old')

    assert nic in steps.next(HOST='old')
    steps.next(PROVIDER=nic)
    cloud.settle()
    assert nic not in cloud.candidates('physnet0')
    shown = steps.next(PROVIDER=nic)
    assert server in shown
    assert port in shown
    steps.next(SERVER_ID=server)
    servers.wait(server)
    steps.next(PROVIDER=nic)
    cloud.settle()
    assert nic in cloud.candidates('physnet0')
    cloud.report(agent('old', a=None))
    assert cloud.totals(nic) == {}
    assert servers.held(server) == {bridge(servers.host(server)): GUARANTEE}
    steps.next(PROVIDER=nic)
    assert cloud.provider(nic) is None
    nova.restart_computes('old')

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
