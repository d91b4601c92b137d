"""Chassis on real OVN databases, with ovn-northd and ML2/OVN."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import ovn
from tests.harness.cloud import (
    PROVIDERS,
    SYNCS,
    both,
    codes,
    eventually,
)
from tests.harness.ovn import cms_options
from tests.harness.proxy import placement_error, writes
from tests.harness.tenant import Tenant

pytestmark = [pytest.mark.series, pytest.mark.needs(*ovn.PROGRAMS)]

STATUS = '/v2.0/agent-resource-status-reports/cloud'
BR_A, BR_B = ovn.provider('br-a'), ovn.provider('br-b')


class Site:
    """A cloud and its OVN. Each change returns the sync that it led to."""

    def __init__(self, cloud, central):
        self.cloud, self.central = cloud, central
        self.options = central.neutron(ovn={'ovsdb_connection_timeout': 10})

    def add(self, name, options, **row):
        return ovn.after(
            self.cloud, name, lambda: self.central.add(name, options, **row)
        )

    def set(self, name, options):
        return ovn.after(
            self.cloud, name, lambda: self.central.set(name, options)
        )

    def remove(self, name):
        self.central.remove(name)
        return ovn.wait_for(self.cloud, name, alive=False)

    def error(self):
        """Give what the cloud's status says of the southbound database."""
        status = self.cloud.neutron.call('GET', STATUS)
        return ''.join(
            problem['message']
            for problem in status['agent_resource_status_report']['problems']
            if problem['code'] == 'ovn_unreadable'
        )


@pytest.fixture(scope='module')
def running(full_plane):
    with ovn.running() as central:
        yield Site(full_plane, central)
        full_plane.kill()
        full_plane.sql('DELETE FROM rp_sync_chassis')


@pytest.fixture
def site(running):
    cloud = running.cloud
    running.central.clear()
    cloud.proxy.fault = None
    cloud.configure(running.options)
    present = 'SELECT 1 FROM rp_sync_chassis WHERE vanished_at IS NULL'
    eventually(lambda: not cloud.sql(present))
    cloud.reset(running.options)
    cloud.add_hypervisor('cmp1')
    return running


@pytest.fixture
def cloud(site):
    return site.cloud


@pytest.fixture
def synced(site, cloud):
    sync = site.add('ch1', cms_options(a=1000, b=2000))
    assert (sync['state'], sync['warnings']) == ('synced', [])
    assert cloud.capacity() == {BR_A: both(1000), BR_B: both(2000)}
    return sync


def test_a_changed_value_costs_one_write(site, cloud, synced):
    with cloud.proxy.recording() as requests:
        sync = site.set('ch1', cms_options(a=1500, b=2000))
    assert (sync['state'], sync['trigger']) == ('synced', 'changed')
    assert cloud.capacity() == {BR_A: both(1500), BR_B: both(2000)}
    assert len(writes(requests)) == 1
    assert len(requests) <= 5


def test_an_outage_and_a_late_hypervisor_are_retried(site, cloud, synced):
    late = site.add('ch2', cms_options('cmp2', a=7), host='cmp2')
    assert late['error_code'] == 'hypervisor_not_found'
    assert 'ovn-cms-options' in late['error_message']
    assert 'default_hypervisor' not in late['error_message']
    with cloud.proxy.injecting(placement_error(503, 'upgrading')):
        sync = site.set('ch1', cms_options(a=3000, b=2000))
    assert (sync['state'], sync['resources_synced']) == ('failed', False)
    cloud.add_hypervisor('cmp2')

    for name in ('ch1', 'ch2'):
        ovn.wait_for(cloud, name, 90, state='synced', trigger='retry')
    assert cloud.capacity() == {
        BR_A: both(3000),
        BR_B: both(2000),
        ovn.provider('br-a', 'cmp2'): both(7),
    }


@pytest.mark.parametrize(
    'options',
    [cms_options(a=1000), cms_options(a=1000, b=0), None],
    ids=['removed', 'zero', 'no option'],
)
def test_a_bridge_in_use_is_withdrawn(site, cloud, synced, options):
    server = cloud.allocate(BR_B, 500)
    sync = site.set('ch1', options)
    assert (sync['state'], codes(sync)) == ('synced', ['capacity_in_use'])
    assert cloud.candidates('physnet1') == []
    assert cloud.candidates('physnet0') == ([BR_A] if options else [])
    assert list(cloud.read(BR_B, 'allocations')) == [server]


def test_a_restart_sees_what_changed_and_costs_the_rest_nothing(
    site, cloud, synced
):
    cloud.add_hypervisor('cmp2')
    quiet = site.add('ch2', cms_options('cmp2', a=7), host='cmp2')
    cloud.kill()
    site.central.set('ch1', cms_options(a=1000))
    with cloud.proxy.recording() as requests:
        cloud.restart(site.options)
        ovn.wait_for(cloud, 'ch1', state='synced', trigger='changed')
        cloud.proxy.wait_until_idle(3)
    assert cloud.candidates('physnet1') == []
    assert ovn.sync(cloud, 'ch2') == quiet
    concerned = [cloud.provider(name)['uuid'] for name in ('cmp1', BR_B)]
    concerned.append(cloud.provider(ovn.provider())['uuid'])
    others = [
        request.path
        for request in requests
        if not any(uuid in request.path for uuid in concerned)
    ]
    assert set(others) <= {'/', '/resource_providers?name=cmp1'}


def test_a_malformed_bridge_holds_back_only_itself(site, cloud, synced):
    sync = site.set('ch1', cms_options(a=1500, b='10G'))
    assert sync['error_code'] == 'invalid_report'
    for word in ('resource_provider_bandwidths', "'br-b:10G:10G'"):
        assert word in sync['error_message']
    assert 'restart' not in sync['error_message']
    assert cloud.capacity() == {BR_A: both(1500), BR_B: both(2000)}

    assert site.set('ch1', cms_options(a=1500, b=9))['state'] == 'synced'
    assert cloud.totals(BR_B) == both(9)


def test_what_an_operator_added_is_kept(site, cloud, synced):
    cloud.add_trait(BR_A, 'CUSTOM_FAST')
    cloud.placement.call('PUT', '/resource_classes/CUSTOM_QUEUE')
    inventories = cloud.read(BR_A, 'inventories')
    cloud.write(
        BR_A, 'inventories', {**inventories, 'CUSTOM_QUEUE': {'total': 8}}
    )
    site.set('ch1', cms_options(a=1500, b=2000))
    cloud.proxy.wait_until_idle(1)  # ML2/OVN has had the event too.
    assert cloud.totals(BR_A) == {**both(1500), 'CUSTOM_QUEUE': 8}
    assert 'CUSTOM_FAST' in cloud.read(BR_A, 'traits')


def test_a_chassis_comes_back_under_a_new_name(site, cloud, synced):
    assert site.remove('ch1')['state'] == 'synced'
    cloud.audit()
    assert cloud.capacity() == {BR_A: both(1000), BR_B: both(2000)}

    site.add('CH1', cms_options(a=1200))
    eventually(lambda: cloud.capacity() == {BR_A: both(1200)})
    cloud.audit()
    assert cloud.capacity() == {BR_A: both(1200)}
    listed = cloud.neutron.call('GET', SYNCS)['agent_resource_syncs']
    assert {(s['id'], s['alive'], s['state']) for s in listed} == {
        ('ch1', False, 'synced'),
        ('CH1', True, 'synced'),
    }


def test_alive_and_the_type_are_those_of_the_agents_api(site, cloud, synced):
    def agrees(**fields):
        ovn.wait_for(cloud, 'ch1', **fields)
        path = '/v2.0/agents/ch1'
        eventually(
            lambda: (
                fields.items()
                <= cloud.neutron.call('GET', path)['agent'].items()
            )
        )

    agrees(alive=True, agent_type=ovn.CONTROLLER)
    with cloud.proxy.recording() as requests:
        options = f'enable-chassis-as-gw,{cms_options(a=1000, b=2000)}'
        site.central.set('ch1', options)
        agrees(alive=True, agent_type=ovn.GATEWAY)
        site.central.set_responsive('ch1', False)
        agrees(alive=False)
        site.central.set_responsive('ch1', True)
        agrees(alive=True)
    assert writes(requests) == []


@pytest.mark.needs('ovn-controller', 'ovs-vswitchd')
def test_a_real_controller_reports_binds_and_restarts(site, cloud):
    # ML2/OVN remembers the dead chassis of cmp1, and so binds nothing there.
    host = 'real1'
    cloud.add_hypervisor(host)
    with ovn.controller(site.central, 'real', host) as controller:
        assert ovn.after(cloud, 'real', controller.start)['state'] == 'synced'
        assert cloud.tree() == {}
        controller.set(**{'ovn-cms-options': cms_options(host, a=5000)})
        wanted = {ovn.provider('br-a', host): both(5000)}
        eventually(lambda: cloud.capacity() == wanted)
        cloud.settle()

        with Tenant(cloud) as tenant:
            bound = tenant.schedule(tenant.port(egress=3000), host)
        assert bound['binding:vif_type'] == 'ovs'

        tree = cloud.tree()
        with cloud.proxy.recording() as requests:
            controller.stop()
            assert site.central.names() == set()
            ovn.wait_for(cloud, 'real', alive=False)
            sync = ovn.after(cloud, 'real', controller.start)
            cloud.proxy.wait_until_idle(1)
        assert (sync['alive'], sync['trigger']) == (True, 'restart')
        assert writes(requests) == []
        assert cloud.tree() == tree


@pytest.mark.long
def test_a_real_controller_is_closed_while_it_is_stopped(site, cloud):
    host, bridge = 'real2', ovn.provider('br-a', 'real2')
    cloud.add_hypervisor(host)
    site.add('bystander', None, host='net1')
    with ovn.controller(site.central, 'real2', host) as controller:
        ovn.after(cloud, 'real2', controller.start)
        controller.set(**{'ovn-cms-options': cms_options(host, a=5000)})
        eventually(lambda: cloud.list_open() == {bridge})
        cloud.settle()
        tree = cloud.tree()
        controller.stop()
        eventually(lambda: cloud.candidates('physnet0') == [])
        ovn.wait_for(
            cloud, 'real2', state='synced', closed_reason='agent_down'
        )
        controller.start()
        eventually(lambda: cloud.tree() == tree)


@pytest.mark.long
def test_a_chassis_that_has_crashed_is_closed(site, cloud, synced):
    site.add('bystander', None, host='net1')
    site.central.set_responsive('ch1', False)
    eventually(lambda: cloud.candidates('physnet0') == [])
    site.central.set_responsive('ch1', True)
    eventually(lambda: cloud.candidates('physnet0') == [BR_A])


def test_the_agents_api_shows_resources_synced(site, cloud, synced):
    site.add('broken', cms_options('nowhere', a=1), host='cmp2')
    nic = cloud.report(agents.sriov('cmp1', {'ens1': 9}))
    wanted = {'ch1': True, 'broken': False, nic['id']: True}
    for query in ('', '?fields=id&fields=resources_synced'):
        listed = cloud.neutron.call('GET', f'/v2.0/agents{query}')['agents']
        found = {each['id']: each['resources_synced'] for each in listed}
        assert wanted.items() <= found.items()
        for name, value in wanted.items():
            shown = cloud.neutron.call('GET', f'/v2.0/agents/{name}{query}')
            assert shown['agent']['resources_synced'] is value
    refused = cloud.neutron.request('GET', '/v2.0/agents?resources_synced=1')
    assert refused.status_code == 400


def test_names_keep_their_script_and_their_letter_case(site, cloud):
    names = ['ホスト', 'cmp1.example.org', 'CMP1.example.org', 'x' * 255]
    # It gets a warning in the log, and stops none of the others.
    site.central.add('a\N{ROCKET}', None, host='spare')
    for name in names:
        sync = site.add(name, None, host='\N{ROCKET}')
        assert (sync['id'], sync['state']) == (name, 'synced')
    listed = cloud.neutron.call('GET', SYNCS)['agent_resource_syncs']
    assert sorted(sync['id'] for sync in listed) == sorted(names)


def test_the_built_in_commands_show_and_delete_a_chassis(site, cloud, synced):
    shown = cloud.openstack_json('network', 'agent', 'show', 'ch1')
    assert (shown['sync_state'], shown['resources_synced']) == ('synced', True)

    site.remove('ch1')
    cloud.openstack('network', 'agent', 'delete', 'ch1')
    assert ovn.sync(cloud, 'ch1') == {}
    listed = cloud.neutron.call('GET', PROVIDERS)['agent_resource_providers']
    assert [each['orphaned'] for each in listed] == [True] * 3
    assert cloud.capacity() == {BR_A: both(1000), BR_B: both(2000)}


def test_a_chassis_that_ml2_has_forgotten_can_be_deleted(site, cloud, synced):
    site.remove('ch1')
    # As after a restart: ML2/OVN's cache has only the chassis that exist.
    site.central.forget_agent('ch1')
    eventually(
        lambda: not cloud.neutron.call('GET', '/v2.0/agents?id=ch1')['agents']
    )
    agent = cloud.neutron.call('GET', '/v2.0/agents/ch1')['agent']
    assert (agent['host'], agent['alive']) == ('cmp1', False)
    cloud.neutron.call('DELETE', '/v2.0/agents/ch1')
    assert ovn.sync(cloud, 'ch1') == {}
    for method in ('GET', 'DELETE'):
        assert (
            cloud.neutron.request(method, '/v2.0/agents/ch1').status_code
            == 404
        )


@pytest.mark.long
def test_an_unreachable_database_holds_up_nothing(site, cloud, synced):
    # ML2/OVN misses what happens before it has its own connection back.
    cloud.forget_configuration()
    with site.central.stopped():
        assert site.central.south in eventually(site.error)
        nic = cloud.report(agents.sriov('cmp1', {'ens1': 9}))
        assert nic['state'] == 'synced'
        # The audit shows that the process with the watcher has started.
        cloud.plane.reconfigure('neutron-periodic', {})
        cloud.audit(seconds=180)
        assert ovn.sync(cloud, 'ch1')['alive']
        assert cloud.capacity()[BR_B] == both(2000)
    assert f'southbound database at {site.central.south}' in cloud.log()
    site.set('ch1', cms_options(a=1000, b=5))
    assert cloud.totals(BR_B) == both(5)
    eventually(lambda: not site.error())
