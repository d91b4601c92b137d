"""What is promised and not allocated is not for sale."""

import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import chassis, many_ports, ovn, status
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    EGRESS,
    PACKETS,
    PROVIDERS,
    amend,
    cmp1,
)
from tests.harness.liveness import kill, run_pass, set_enabled
from tests.harness.proxy import writes

pytestmark = pytest.mark.stepped

HOST = cmp1(10_000, None, packet_rate=100)
SRIOV = agents.sriov('cmp1', {'ens0': 10_000})


@pytest.fixture
def server(cloud, tenant):
    """It has 8,000 of br-a's 10,000 kbit/s, and 10 of its host's 100 kpps."""
    cloud.add_hypervisor('cmp1')
    cloud.add_memory('cmp1')
    cloud.report(HOST)
    port = tenant.schedule(tenant.port(egress=8000, packets=10), 'cmp1')
    cloud.audit()
    return port['device_id']


def free(cloud, name=BR_A, resource_class=EGRESS):
    provider = cloud.providers()[name]
    stored = provider.inventories[resource_class]
    capacity = (stored['total'] - stored['reserved']) * stored[
        'allocation_ratio'
    ]
    return capacity - provider.used().get(resource_class, 0)


def most_ever_offered(requests):
    written = [
        request.json['inventories'].get(EGRESS)
        for request in writes(requests)
        if request.path.endswith('/inventories')
    ]
    return max(each['total'] - each['reserved'] for each in written if each)


def test_a_lost_allocation_is_reserved_until_its_port_goes(
    cloud, run, tenant, server
):
    cloud.assert_audit_is_quiet()
    before = cloud.tree()
    cloud.release(server)
    cloud.audit()
    assert (free(cloud), free(cloud, AGENT_RP, PACKETS)) == (2000, 90)
    query = {'name': BR_A}
    (shown,) = cloud.neutron.call('GET', PROVIDERS, params=query)[
        'agent_resource_providers'
    ]
    assert shown['reserved'] == {EGRESS: 8000}
    assert shown['resources'][EGRESS] == {
        'total': 10_000,
        'capacity': 2000,
        'used': 0,
    }
    with cloud.proxy.recording() as requests:
        cloud.audit()
    assert writes(requests) == []
    assert (
        f'reserved{{resource_class="{EGRESS}"}} 8000'
        in run('sync metrics').stdout
    )
    assert (
        'Reserved for ports' in run('sync history -f value -c Change').stdout
    )

    tenant.clean_up()
    cloud.audit()
    assert cloud.tree() == before


def test_a_rebuilt_placement_never_offers_what_is_sold(cloud, server):
    cloud.wipe_placement()
    cloud.add_hypervisor('cmp1')
    with cloud.proxy.recording() as requests:
        cloud.audit()
    assert most_ever_offered(requests) == free(cloud) == 2000


def test_a_reopened_or_raised_bridge_has_its_reservation_at_once(
    cloud, server
):
    set_enabled(cloud, HOST, False)
    cloud.settle()
    cloud.release(server)
    with cloud.proxy.recording() as requests:
        set_enabled(cloud, HOST, True)
        cloud.settle()
        assert most_ever_offered(requests) == 2000
        cloud.report(cmp1(11_000, None))
        assert most_ever_offered(requests) == 3000


def test_it_comes_on_top_of_the_operators_own(cloud, server):
    cloud.release(server)
    defaults = {'reserved': 1000, 'allocation_ratio': 3}
    cloud.report(amend(HOST, inventory_defaults=defaults))
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == 1000 + 2667


def test_a_boot_under_way_does_not_lower_it(cloud, server):
    cloud.report(cmp1(20_000, None, packet_rate=100))
    cloud.release(server)
    cloud.audit()
    cloud.allocate(BR_A, 9000)
    cloud.audit()
    assert free(cloud) == 3000


def test_a_migration_that_holds_the_allocation_causes_no_write(cloud, server):
    cloud.migrate(BR_A, server)
    with cloud.proxy.recording() as requests:
        cloud.resync(HOST)
    assert [
        r for r in writes(requests) if EGRESS in r.json['inventories']
    ] == []


def test_a_server_that_is_deleted_during_a_sync_causes_no_write(
    cloud, tenant, server
):
    def delete_server(request):
        if request.path.endswith('/allocations') and not deleted:
            deleted.append(server)
            cloud.sql("UPDATE ml2_port_bindings SET host = ''")
            cloud.release(server)

    deleted = []
    with (
        cloud.proxy.injecting(delete_server),
        cloud.proxy.recording() as requests,
    ):
        cloud.resync(HOST)
    assert deleted
    assert writes(requests) == []


def test_an_unchanged_restart_reads_no_port(cloud, server):
    with cloud.watching_sql() as statements:
        cloud.report(agents.restarted(HOST))
    assert any('rp_sync_agents' in each for each in statements)
    assert not any('ml2_port_bindings' in each for each in statements)


def test_a_renamed_bridge(cloud, server):
    with cloud.proxy.recording() as requests:
        cloud.report(agents.ovs('cmp1', {'br-new': 10_000}, packet_rate=100))
    new = f'{AGENT_RP}:br-new'
    provider = cloud.provider(new)['uuid']
    to_new = [each for each in requests if provider in each.path]
    assert most_ever_offered(to_new) == free(cloud, new) == 2000
    assert free(cloud, AGENT_RP, PACKETS) == 90


@pytest.mark.parametrize('old_agent', ['dies', 'is deleted'])
def test_a_renamed_host(cloud, server, old_agent):
    cloud.update_provider('cmp1', name='new')
    cloud.report(agents.ovs('new', {'br-a': 10_000}, packet_rate=100))
    (kill if old_agent == 'dies' else type(cloud).delete_agent)(cloud, HOST)
    for let_time_pass in (run_pass, type(cloud).audit):
        let_time_pass(cloud)
        assert free(cloud, f'new:{agents.OVS}:br-a') == 2000
        assert free(cloud, f'new:{agents.OVS}', PACKETS) == 90


def test_a_report_at_fault_keeps_the_reservation(cloud, tenant, server):
    tenant.bind(tenant.port(egress=1500, packets=5), str(uuid.uuid4()), 'cmp1')
    cloud.audit()
    assert (free(cloud), free(cloud, AGENT_RP, PACKETS)) == (500, 85)
    broken = {'reserved': 'some'}
    cloud.report(
        amend(
            HOST,
            inventory_defaults=broken,
            packet_processing_inventory_defaults=broken,
        )
    )
    assert 'invalid_report' in status.problems(cloud)
    assert (free(cloud), free(cloud, AGENT_RP, PACKETS)) == (500, 85)


def test_a_lost_mapping_keeps_the_reservation(cloud, tenant, server):
    tenant.bind(tenant.port(egress=1500), str(uuid.uuid4()), 'cmp1')
    cloud.audit()
    unmapped = {**HOST['configurations'], 'bridge_mappings': {}}
    sync = cloud.report({**HOST, 'configurations': unmapped})
    assert sync['error_code'] == 'invalid_report'
    cloud.audit()
    assert free(cloud) == 500


def test_a_port_that_comes_during_a_fault_is_reserved(cloud, tenant, server):
    cloud.report(amend(HOST, inventory_defaults={'reserved': 'some'}))
    port = tenant.port(egress=1500)
    assert tenant.try_bind(port).status_code == 409
    assert tenant.try_bind(port, device_owner='network:dhcp').ok
    cloud.audit()
    assert free(cloud) == 500


def test_a_chassis_that_takes_over_from_an_agent(cloud, server):
    options = f'{ovn.cms_options(a=10_000)},{ovn.RATE}=cmp1:100'
    set_enabled(cloud, HOST, False)
    cloud.settle()
    with chassis.enabled(cloud) as fleet, cloud.proxy.recording() as requests:
        fleet.report('ch1', options)
    assert (
        most_ever_offered(requests)
        == free(cloud, ovn.provider('br-a'))
        == 2000
    )
    assert free(cloud, ovn.provider(), PACKETS) == 90


def test_a_port_counts_on_the_segment_that_it_is_bound_on(cloud, tenant):
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1(None, 10_000))
    segments = [
        {'provider:network_type': 'vlan', 'provider:physical_network': name}
        for name in ('physnet0', 'physnet1')
    ]
    port = tenant.port(
        fields={'network_id': tenant.network(segments=segments)}, egress=8000
    )
    tenant.bind(port, str(uuid.uuid4()), 'cmp1')
    cloud.audit()
    assert free(cloud, f'{AGENT_RP}:br-b') == 2000


def test_an_sriov_port_follows_its_nic(cloud, tenant):
    def nics(*names):
        state = agents.sriov('cmp1', dict.fromkeys(names, 5000))
        return amend(state, device_mappings={'physnet2': list(names)})

    def name(nic):
        return f'cmp1:{agents.SRIOV}:{nic}'

    cloud.add_hypervisor('cmp1')
    cloud.report(SRIOV)
    port = tenant.port(
        'physnet2', {'binding:vnic_type': 'direct'}, egress=8000
    )
    tenant.schedule(port, 'cmp1')
    # Its NIC has no bandwidth any more, and is still mapped.
    cloud.report(
        amend(nics('ens1'), device_mappings={'physnet2': ['ens0', 'ens1']})
    )
    assert free(cloud, name('ens1')) == 5000

    cloud.report(nics('enp1', 'enp2'))
    cloud.audit()
    assert free(cloud, name('enp1')) == free(cloud, name('enp2')) == 0
    assert 'oversold' not in status.problems(cloud)
    cloud.report(nics('enp1'))
    cloud.audit()
    assert status.problems(cloud)['oversold'] == 'critical'


def test_oversold_names_the_fewest_servers_to_move(cloud, run, tenant, server):
    kind = tenant.network(), tenant.policy(egress=1500), 1500
    made = many_ports.insert_ports(cloud, {'cmp1': None}, [kind], 2)
    try:
        cloud.audit()
    finally:
        many_ports.delete_ports(cloud, kind[0])
    assert free(cloud) == 0
    said = run('sync status --check', status=2).stdout
    assert f"'{BR_A}' lacks egress 1 Mbit/s; move '{server}'." in said
    assert made[0][0] not in said
    assert (
        'neutron_rp_sync_oversold_providers 1\n' in run('sync metrics').stdout
    )
    cloud.audit()
    assert 'oversold' not in status.problems(cloud)
