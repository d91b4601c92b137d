"""What needs several processes, MariaDB or Keystone to show."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import fleet
from tests.harness.cloud import both, cmp1, eventually
from tests.harness.proxy import Reply


def test_mariadb_finds_a_hypervisor_in_any_letter_case(full_cloud):
    cloud = full_cloud
    cloud.add_hypervisor('CMP1')
    assert cloud.report(cmp1(b=None, a=5))['state'] == 'synced'
    assert cloud.capacity() == {f'cmp1:{agents.OVS}:br-a': both(5)}
    with cloud.proxy.recording() as requests:
        cloud.report(agents.restarted(cmp1(b=None, a=5)))
    assert len(requests) == 1
    cloud.assert_audit_is_quiet()

    # Another spelling makes other UUIDs, under names that MariaDB calls equal.
    sync = cloud.report({**agents.ovs('CMP1', {'br-a': 5}), 'host': 'cmp1'})
    assert sync['error_code'] == 'provider_conflict'
    assert (
        cloud.provider(f'cmp1:{agents.OVS}')['uuid'] in sync['error_message']
    )


def test_a_name_that_mariadb_cannot_hold_is_rejected_alone(full_cloud):
    full_cloud.add_hypervisor('cmp1')
    sync = full_cloud.report(agents.ovs('cmp1', {'\N{ROCKET}': 1, 'br-a': 5}))
    assert sync['error_code'] == 'placement_rejected'
    for named in ('500', '\N{ROCKET}', 'req-'):
        assert named in sync['error_message']
    assert full_cloud.capacity() == {f'cmp1:{agents.OVS}:br-a': both(5)}

    # Whichever of Placement's workers takes the request.
    for _ in range(20):
        reply = full_cloud.placement.request(
            'POST', '/resource_providers', json={'name': '\N{ROCKET}'}
        )
        assert reply.status_code == 500


@pytest.mark.long
def test_a_provider_whose_name_mariadb_changed_is_still_ours(full_cloud):
    cloud = full_cloud
    cloud.plane.restart_placement(mysql_sql_mode='NO_AUTO_VALUE_ON_ZERO')
    try:
        cloud.add_hypervisor('cmp1')
        for total in (1, 2):
            sync = cloud.report(agents.ovs('cmp1', {'\N{ROCKET}': total}))
            assert sync['state'] == 'synced'
            assert cloud.capacity() == {f'cmp1:{agents.OVS}:?': both(total)}
        cloud.report(agents.ovs('cmp1', {'br-a': 5}))
        assert cloud.capacity() == {f'cmp1:{agents.OVS}:br-a': both(5)}
    finally:
        cloud.plane.restart_placement()


def test_the_syncs_of_a_process_share_one_token(full_cloud):
    states = fleet.create(full_cloud, 15)
    with full_cloud.proxy.recording() as requests:
        for state in states:
            full_cloud.heartbeat(state)
        full_cloud.settle()
    # Two kinds of RPC worker, and the periodic worker.
    assert len({request.token for request in requests}) <= 3


@pytest.mark.long
@pytest.mark.neutron({'rp_sync': {'audit_interval': 4}})
def test_the_audit_keeps_one_schedule_for_all_servers(full_cloud):
    cloud = full_cloud
    cloud.plane.launch('neutron-periodic', copy='-2')
    cloud.plane.processes.wait_until(
        'neutron-periodic-2',
        lambda: (
            'rp_sync'
            in cloud.plane.processes.log('neutron-periodic-2').read_text()
        ),
    )

    def started():
        return cloud.sql('SELECT started_ms FROM rp_sync_audit')[0][0]

    before = started()
    first = eventually(lambda: started() != before and started())
    cloud.log()
    cloud.plane.reconfigure('neutron-periodic', {})
    eventually(lambda: started() - first >= 12000)
    cloud.kill()
    periods, off_the_grid = divmod(started() - first, 4000)
    assert off_the_grid == 0
    # One may have been under way at either end.
    assert abs(cloud.log().count('The audit is done') - periods) <= 1


def test_a_new_token_brings_an_endpoint_that_has_moved(full_cloud):
    cloud, keystone = full_cloud, full_cloud.plane.keystone
    (path,) = (
        f'/v3/endpoints/{each["id"]}'
        for each in keystone.call('GET', '/v3/endpoints')['endpoints']
        if each['url'] == cloud.proxy.url
    )
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    assert cloud.resync(cmp1())['state'] == 'synced'
    cloud.forget_configuration()
    keystone.call(
        'PATCH', path, json={'endpoint': {'url': cloud.placement.url}}
    )
    try:
        with cloud.proxy.recording() as old, cloud.proxy.injecting(Reply(401)):
            assert cloud.resync(cmp1())['state'] == 'synced'
        assert len(old) == 1
    finally:
        keystone.call(
            'PATCH', path, json={'endpoint': {'url': cloud.proxy.url}}
        )
