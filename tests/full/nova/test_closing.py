"""No server lands where its port cannot bind, and all can leave there."""

import sys

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, backends, liveness, status
from tests.harness.cloud import EGRESS, amend, eventually
from tests.harness.releases import PROJECT
from tests.harness.servers import HOSTS, KBPS, agent, bridge

long = pytest.mark.long
GUARANTEE = {EGRESS: 1000}
SWITCHDEV = {'capabilities': ['switchdev']}


def nic_agent(host, kbps=KBPS):
    return agents.sriov(host, {'ens0': kbps})


@pytest.fixture
def close(cloud):
    """Return a function that closes an agent. It is reopened afterwards."""
    closed = []

    def close(state, cause):
        prefix = f'{state["host"]}:{state["agent_type"]}'
        closed.append((state, cloud.tree()))
        if cause == 'dead':
            liveness.kill(cloud, state)
        elif cause == 'disabled':
            liveness.set_enabled(cloud, state, False)
        else:
            cloud.delete_agent(state)
        eventually(
            lambda: all(
                each['reserved'] == each['total']
                for name, provider in cloud.tree().items()
                for each in provider['inventories'].values()
                if name.startswith(prefix)
            ),
        )

    yield close
    for state, _ in closed:
        cloud.heartbeat(state)
        liveness.set_enabled(cloud, state, True)
        if state['host'] not in HOSTS:
            cloud.report(agents.ovs(state['host'], {}))
            cloud.delete_agent(state)
    cloud.settle()


@pytest.fixture
def sriov(cloud):
    """Its servers must be deleted first, so name it before ``servers``."""
    states = []
    yield lambda state: (states.append(state), cloud.report(state))
    for host in {state['host'] for state in states}:
        cloud.report(agents.sriov(host, {}))
        cloud.delete_agent(agents.sriov(host, {}))


def assert_bound_on(servers, tenant, server, port, host):
    shown = tenant.show(port)
    assert servers.host(server) == shown['binding:host_id'] == host
    assert shown['binding:vif_type'] in ('ovs', 'hw_veb')


@pytest.mark.parametrize(
    'cause',
    ['disabled', *(pytest.param(c, marks=long) for c in ('dead', 'deleted'))],
)
def test_no_server_moves_to_a_closed_host(
    cloud, servers, tenant, shell, close, cause
):
    port, other = tenant.port(egress=1000), tenant.port(egress=1000)
    server = servers.boot(port, host='cmp2')
    close(agent('cmp1'), cause)
    assert shell.column('Host', 'capacity fit', other) == ['cmp2']
    # There is no other host, so it is refused.
    servers.do(server, 'migrate')
    assert_bound_on(servers, tenant, server, port, 'cmp2')


@long
def test_a_tenant_resizes_and_unshelves_beside_a_dead_agent(
    cloud, nova, servers, tenant, close
):
    nova.start_computes({'spare': 'spare'})
    cloud.report(agent('spare'))
    try:
        port = tenant.port(egress=1000)
        server = servers.boot(port, host='cmp2')
        close(agent('cmp1'), 'dead')
        servers.resize(server)
        servers.confirm(server)
        assert_bound_on(servers, tenant, server, port, 'spare')
        servers.do(server, 'shelve', status='SHELVED_OFFLOADED')
        close(agent('spare'), 'disabled')
        servers.do(server, 'unshelve')
        assert_bound_on(servers, tenant, server, port, 'cmp2')
        servers.delete(server)
    finally:
        nova.retire('spare')


@long
def test_a_boot_finds_the_one_sound_host_of_four(
    cloud, nova, servers, tenant, close
):
    more = 'off1', 'off2'
    nova.start_computes({host: host for host in more})
    try:
        for host in more:
            cloud.report(agent(host))
        # The scheduler prefers the hosts that are empty.
        servers.boot(host='cmp2')
        for host in ('cmp1', *more):
            close(agent(host), 'disabled')
        port = tenant.port(egress=1000)
        server = servers.boot(port, host=None)
        assert_bound_on(servers, tenant, server, port, 'cmp2')
    finally:
        for host in more:
            nova.retire(host)


@long
def test_every_way_off_a_closed_host(cloud, servers, tenant, close):
    ports = [tenant.port(egress=1000, packets=10) for _ in range(5)]
    cold, live, shelved, deleted, evacuated = map(servers.boot, ports)
    before = cloud.tree()
    close(agent('cmp1'), 'dead')

    def evacuate():
        servers.evacuate(evacuated)
        servers.bring_back('cmp1')

    for leave in (
        lambda: (servers.migrate(cold), servers.confirm(cold)),
        lambda: servers.live_migrate(live),
        lambda: servers.do(shelved, 'shelve', status='SHELVED_OFFLOADED'),
        lambda: servers.do(shelved, 'unshelve'),
        lambda: servers.delete(deleted),
        evacuate,
    ):
        leave()
        assert cloud.try_allocate(bridge('cmp1'), 1) is None
    for server, port in zip(
        (cold, live, shelved, evacuated), [*ports[:3], ports[4]], strict=True
    ):
        assert_bound_on(servers, tenant, server, port, 'cmp2')
    cloud.audit()
    assert allocations.findings(cloud) == []
    assert status.problems(cloud) == {'agent_down': 'warning'}
    cloud.report(agent('cmp1'))
    assert cloud.tree() == before


@pytest.fixture(params=[13, 16])
def placement_release(request, cloud, tmp_path):
    """Run that Placement, with the oslo.policy of its time."""
    series = {13: 26, 16: 29}[request.param]
    backends.run(
        *(sys.executable, '-m', 'pip', 'install', '--no-deps'),
        f'--constraint={PROJECT}/constraints/neutron-{series}.txt',
        *(f'--target={tmp_path}', 'openstack-placement', 'oslo.policy'),
    )
    cloud.plane.restart_placement(release=tmp_path)
    yield request.param
    cloud.plane.restart_placement()


@long
@pytest.mark.neutron({'rp_sync': {'reserve_withdrawn': None}})
def test_an_evacuation_with_the_probe_s_answer(
    cloud, placement_release, servers, tenant
):
    port = tenant.port(egress=1000)
    server = servers.boot(port)
    cloud.sql("DELETE FROM rp_sync_status WHERE name = 'probe'")
    cloud.sql('DELETE FROM rp_sync_audit WHERE id > 1')
    answer = "SELECT 1 FROM rp_sync_status WHERE name = 'probe'"
    eventually(lambda: cloud.sql(answer))
    liveness.set_enabled(cloud, agent('cmp1'), False)
    eventually(lambda: cloud.candidates('physnet0') == [bridge('cmp2')])
    reserved = cloud.read(bridge('cmp1'), 'inventories')[EGRESS]['reserved']
    assert reserved == (KBPS if placement_release > 13 else KBPS - 1000)
    try:
        servers.evacuate(server)
    finally:
        servers.bring_back('cmp1')
        liveness.set_enabled(cloud, agent('cmp1'), True)
    assert_bound_on(servers, tenant, server, port, 'cmp2')


@long
@pytest.mark.parametrize('cause', ['dead', 'disabled'])
def test_an_sriov_port_avoids_a_closed_nic(
    cloud, sriov, servers, tenant, close, cause
):
    for host in ('cmp1', 'cmp2'):
        sriov(nic_agent(host))
    servers.boot(host='cmp2')
    close(nic_agent('cmp1'), cause)
    port = tenant.port(
        'physnet2', {'binding:vnic_type': 'direct'}, egress=1000
    )
    server = servers.boot(port, host=None)
    assert_bound_on(servers, tenant, server, port, 'cmp2')


def on_physnet2(host):
    """Put br-a on the physnet of the hosts' virtual functions."""
    return amend(
        agent(host), bridge_mappings={'physnet2': 'br-a', 'physnet1': 'br-b'}
    )


@long
def test_a_direct_port_is_not_scheduled_on_a_bridge(
    cloud, sriov, servers, tenant
):
    cloud.report(on_physnet2('cmp1'))
    sriov(nic_agent('cmp1', 1000))
    port = tenant.port(
        'physnet2', {'binding:vnic_type': 'direct'}, egress=5000
    )
    server = servers.boot(port, host=None, status='ERROR')
    assert 'No valid host' in servers.show(server)['fault']['message']
    assert not tenant.show(port)['binding:host_id']
