"""Each way in which a guarantee could be sold twice."""

import json

import pytest

from tests.harness import allocations, status
from tests.harness.allocations import brief, edit, repair, results
from tests.harness.cloud import EGRESS
from tests.harness.servers import agent, bridge

long = pytest.mark.long
BR_A = bridge('cmp1')
EIGHT = {EGRESS: 8000}


def assert_offers_2000(cloud, provider=BR_A):
    assert provider in cloud.candidates('physnet0', 2000)
    assert provider not in cloud.candidates('physnet0', 2001)


def set_active(cloud):
    """As an agent would. Only a new binding would set a port DOWN again."""
    cloud.sql("UPDATE ports SET status = 'ACTIVE'")


def test_a_running_server_is_given_a_guarantee(cloud, servers, tenant):
    port = tenant.port()
    server = servers.boot(port)
    set_active(cloud)
    too_much = tenant.policy(egress=40_000)
    for kind, id in (
        ('port', port),
        ('network', tenant.show(port)['network_id']),
    ):
        reply = servers.put(kind, id, qos_policy_id=too_much)
        assert (reply.status_code, 'cmp1' in reply.text) == (409, False)

    assert servers.put(
        'port', port, qos_policy_id=tenant.policy(egress=8000)
    ).ok
    assert servers.held(server) == {BR_A: EIGHT}
    assert_offers_2000(cloud)
    assert tenant.show(port)['status'] == 'ACTIVE'


@long
def test_placement_is_restored_from_before_a_boot(cloud, servers, tenant):
    cloud.release(servers.boot(tenant.port(egress=8000)))
    cloud.audit()
    assert_offers_2000(cloud)
    servers.boot(tenant.port(egress=8000), status='ERROR')


@long
def test_a_bridge_is_renamed(cloud, servers, tenant):
    port = tenant.port(egress=8000)
    server = servers.boot(port)
    set_active(cloud)
    renamed = json.loads(json.dumps(agent('cmp1')).replace('br-a', 'br-new'))
    new = bridge('cmp1', 'br-new')
    cloud.report(renamed)
    assert_offers_2000(cloud, new)
    assert brief(cloud) == [('misplaced', server, EIGHT, {})]

    with cloud.proxy.recording() as requests:
        for _ in range(2):
            cloud.audit()
    # The reservation became the allocation in one write.
    assert [r.path for r in requests if r.status == 204] == ['/reshaper']
    cloud.settle()
    assert servers.held(server) == {new: EIGHT}
    assert_offers_2000(cloud, new)
    assert tenant.show(port)['status'] == 'ACTIVE'
    servers.migrate(server)
    servers.revert(server)
    servers.detach(server, port)
    assert servers.held(server) == {}


@long
def test_a_member_gives_a_port_to_a_stranger(cloud, servers, tenant, run):
    port, second = tenant.port(egress=4000), tenant.port(egress=1000)
    server, stranger = servers.boot(port, second), servers.boot(as_admin=True)
    assert servers.put('port', port, device_id=stranger).ok
    assert servers.put('port', second, device_owner='x').ok
    edit(cloud, stranger, BR_A, {EGRESS: 1})
    for _ in range(2):
        cloud.audit()
    assert status.level(cloud) == 'warning'

    edit(cloud, stranger, BR_A, {EGRESS: 4000})
    said = run('allocation repair --all', status=1).stderr
    assert f'{port} names this provider' in said
    assert servers.held(server) == {BR_A: {EGRESS: 5000}}
    assert results(repair(cloud, stranger)) == ['repaired']
    assert servers.held(stranger) == {}


@long
def test_a_profile_has_lost_its_allocation(cloud, servers, tenant):
    port = tenant.port(egress=8000)
    server = servers.boot(port)
    profile = tenant.show(port)['binding:profile']
    tenant.update(port, profile={})
    assert brief(cloud) == [('unplaced', server, EIGHT, EIGHT)]
    assert results(repair(cloud, server)) == ['repaired']
    assert tenant.show(port)['binding:profile'] == profile
    assert brief(cloud) == []


@long
def test_an_offloaded_servers_port_is_still_bound(cloud, servers, tenant):
    port = tenant.port(egress=4000)
    server = servers.boot(port)
    profile = tenant.show(port)['binding:profile']
    servers.do(server, 'shelve', status='SHELVED_OFFLOADED')
    # As older releases of Nova left it.
    tenant.update(port, host_id='cmp1', profile=profile)
    neighbour = servers.boot()
    edit(cloud, neighbour, BR_A, {EGRESS: 4000})
    assert results(repair(cloud, neighbour)) == ['repaired']

    (found,) = allocations.findings(cloud)
    cloud.openstack(*found['cure'].split('"')[1].split()[1:])
    assert brief(cloud) == []
    servers.do(server, 'unshelve')
