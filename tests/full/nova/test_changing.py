"""A running server's guarantee changes, and Nova goes on working with it."""

import concurrent.futures
import threading

import pytest

from tests.harness import proxy, status
from tests.harness.allocations import brief, waiting
from tests.harness.cloud import EGRESS, PACKETS, eventually
from tests.harness.servers import bridge

long = pytest.mark.long
BR_A = bridge('cmp1')
# A port gains a guarantee, raises it, lowers it and loses it.
AMOUNTS = (4000, 8000, 1000, None)


def detach(servers, server, port):
    servers.detach(server, port)
    assert servers.held(server) == {}
    servers.attach(server, port)


def confirm(servers, server, port):
    servers.resize(server)
    servers.confirm(server)


def revert(servers, server, port):
    servers.resize(server)
    servers.revert(server)


def live_migrate(servers, server, port):
    servers.live_migrate(server)


def shelve(servers, server, port):
    servers.do(server, 'shelve', status='SHELVED_OFFLOADED')
    servers.do(server, 'unshelve')


def assert_exact(cloud, servers, tenant, server, port, amount):
    home, shown = bridge(servers.host(server)), tenant.show(port)
    assert servers.held(server) == ({home: {EGRESS: amount}} if amount else {})
    groups = (shown['resource_request'] or {}).get('request_groups', ())
    assert shown['binding:profile'].get('allocation', {}) == {
        group['id']: cloud.provider(home)['uuid'] for group in groups
    }


@pytest.mark.parametrize(
    ('how', 'operation'),
    [
        pytest.param(
            how, each, marks=() if (how, each) == ('rule', revert) else long
        )
        for how in ('port', 'network', 'rule')
        for each in (detach, confirm, revert, live_migrate, shelve)
    ],
)
def test_each_change_and_then_each_operation(
    cloud, servers, tenant, how, operation
):
    policy = tenant.policy()
    port = tenant.port(
        fields={'qos_policy_id': policy} if how == 'rule' else {}
    )
    server = servers.boot(port)
    id = port if how == 'port' else tenant.show(port)['network_id']
    for amount in AMOUNTS:
        # As an agent would. Only a new binding would set it DOWN again.
        cloud.sql("UPDATE ports SET status = 'ACTIVE'")
        if how == 'rule':
            reply = tenant.set_rule(policy, 'egress', amount)
        else:
            new = amount and tenant.policy(egress=amount)
            reply = servers.put(how, id, qos_policy_id=new)
        assert reply.ok, reply.text
        if how != 'port':
            eventually(lambda: not waiting(cloud))
        assert_exact(cloud, servers, tenant, server, port, amount)
        shown = tenant.show(port)
        assert (shown['status'], shown['binding:vif_type']) == (
            'ACTIVE',
            'ovs',
        )
        operation(servers, server, port)
        assert_exact(cloud, servers, tenant, server, port, amount)


def at_once(calls):
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with concurrent.futures.ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def boot_several(servers, ports, each=1):
    booted = [
        servers.begin_boot(*ports[n : n + each])
        for n in range(0, len(ports), each)
    ]
    for server in booted:
        servers.wait(server)
    return booted


def swaps(servers, ports, policy):
    return [
        lambda p=p: servers.put('port', p, qos_policy_id=policy) for p in ports
    ]


def test_four_servers_on_one_bridge_swap_at_once(servers, tenant):
    ports = [tenant.port(egress=500) for _ in range(4)]
    booted = boot_several(servers, ports)
    replies = at_once(
        swaps(servers, ports, tenant.policy(egress=2000, packets=10))
    )
    assert [reply.status_code for reply in replies] == 4 * [200]
    held = {BR_A: {EGRESS: 2000}, 'cmp1:Open vSwitch agent': {PACKETS: 10}}
    assert [servers.held(server) for server in booted] == 4 * [held]


@long
def test_sixteen_updates_on_four_threads(cloud, nova, servers, tenant):
    ports = [tenant.port(egress=100) for _ in range(16)]
    booted = boot_several(servers, ports, each=2)
    replies = at_once(swaps(servers, ports, tenant.policy(egress=1000)))
    answers = [reply.status_code for reply in replies]
    assert {*answers} == {200, 409}
    eventually(lambda: not waiting(cloud))
    amounts = [1000 if answer == 200 else 100 for answer in answers]
    assert sum(amounts) <= 10_000
    assert [servers.held(server)[BR_A][EGRESS] for server in booted] == [
        sum(amounts[n : n + 2]) for n in range(0, 16, 2)
    ]

    lower = swaps(servers, ports, tenant.policy(egress=1))
    for hung in (cloud.proxy, nova.proxy):
        # The gate holds for two minutes, so each answer comes before that.
        with hung.injecting(proxy.Gate()), hung.recording() as held_up:
            *replies, shown = at_once([*lower, lambda: tenant.show(ports[0])])
        assert [reply.status_code for reply in replies] == 16 * [503]
        assert shown['id'] == ports[0]
        # Only the first four waited. The rest were answered at once.
        assert len(held_up) <= 6
        print(max(reply.elapsed.total_seconds() for reply in replies), 's')
        eventually(
            lambda: servers.put('port', ports[0], qos_policy_id=None).ok
        )
    eventually(lambda: not waiting(cloud), 120)


@long
def test_a_policy_is_set_and_taken_off_at_once(cloud, servers, tenant):
    port, policy = tenant.port(), tenant.policy(egress=1000)
    server = servers.boot(port)
    for _ in range(10):
        for each in (policy, None):
            assert servers.put('port', port, qos_policy_id=each).ok
        assert (servers.held(server), waiting(cloud)) == ({}, [])


@long
def test_no_change_while_a_resize_waits(cloud, servers, tenant):
    port = tenant.port()
    server = servers.boot(port)
    servers.migrate(server)
    for kind, id in (
        ('port', port),
        ('network', tenant.show(port)['network_id']),
    ):
        reply = servers.put(kind, id, qos_policy_id=tenant.policy(egress=8000))
        assert reply.json()['NeutronError']['type'] == 'GuaranteeServerBusy'
    servers.revert(server)


@long
def test_no_change_during_a_live_migration(cloud, nova, servers, tenant):
    port, policy = tenant.port(), tenant.policy(egress=8000)
    server = servers.boot(port)
    body = {'host': None, 'block_migration': 'auto'}
    with nova.placement_proxy.injecting(
        proxy.Gate(lambda r: r.is_write)
    ) as gate:
        servers.begin(server, 'os-migrateLive', body)
        gate.wait()
        assert (
            servers.put('port', port, qos_policy_id=policy).status_code == 409
        )
    servers.wait(server)


@long
def test_a_resize_overtakes_a_networks_settle(cloud, servers, tenant):
    network = tenant.network(qos_policy_id=tenant.policy(egress=1000))
    port = tenant.port(fields={'network_id': network})
    server, policy = servers.boot(port), tenant.policy(egress=8000)
    with cloud.proxy.injecting(
        lambda r: proxy.Reply(503) if r.is_write else None
    ):
        assert servers.put('network', network, qos_policy_id=policy).ok
        servers.migrate(server)
    eventually(lambda: not waiting(cloud), 90)
    servers.revert(server)
    assert_exact(cloud, servers, tenant, server, port, 8000)


@long
@pytest.mark.parametrize('case', ['error', 'snapshot', 'flavor', 'no role'])
def test_a_swap_works_as_in_tree(cloud, nova, servers, tenant, case):
    specs = {
        f'resources1:{EGRESS}': '300',
        'trait1:CUSTOM_PHYSNET_PHYSNET0': 'required',
        'group_policy': 'none',
    }
    flavor = servers.flavor('wider', specs) if case == 'flavor' else None
    port = tenant.port(egress=4000)
    server = servers.boot(port, flavor=flavor)
    if case == 'error':
        servers.begin(server, 'os-resetState', {'state': 'error'})
    elif case == 'snapshot':
        # The fake driver's snapshot is over at once, unless no host takes it.
        nova.stop_computes('cmp1')
        servers.begin(server, 'createImage', {'name': 'copy'})
        assert servers.show(server)['OS-EXT-STS:task_state']
    elif case == 'no role':
        cloud.forget_configuration()
        admin = cloud.plane.keystone.credentials('operator')
        cloud.plane.reconfigure('neutron-api', {'placement': admin})
    try:
        for amount in (8000, 1000):
            reply = servers.put(
                'port', port, qos_policy_id=tenant.policy(egress=amount)
            )
            assert reply.ok, reply.text
            extra = 300 if flavor else 0
            assert servers.held(server) == {BR_A: {EGRESS: amount + extra}}
    finally:
        if case == 'snapshot':
            nova.restart_computes('cmp1')
    assert ('no_service_role' in status.problems(cloud)) == (case == 'no role')
    assert brief(cloud) == []
    cloud.audit()
