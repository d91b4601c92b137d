"""Our resources, through openstacksdk's own connection."""

import collections
import importlib
import inspect
import re
import textwrap
import types

import openstack
import pytest
from openstack import exceptions

from neutron_rp_sync import extensions, sdk
from neutron_rp_sync.sandbox import agents
from tests.harness import chassis, manual, ovn
from tests.harness.cloud import BR_A, BR_B, TEN_G, both, cmp1

pytestmark = [pytest.mark.smoke, pytest.mark.stepped]

RESOURCES = {
    kind.resources_key: kind
    for _, kind in inspect.getmembers(sdk, inspect.isclass)
    if kind.__module__ == sdk.__name__
}


@pytest.fixture
def network(cloud):
    with openstack.connect(
        load_yaml_config=False,
        load_envvars=False,
        auth_type='admin_token',
        auth={'endpoint': cloud.neutron.url, 'token': 'admin'},
    ) as connection:
        yield connection.network


def test_each_field_and_filter_of_the_api_is_there():
    defined = collections.defaultdict(dict)
    for alias in extensions.list_aliases():
        module = importlib.import_module(
            f'neutron_rp_sync.api.definitions.{alias.replace("-", "_")}'
        )
        for name, attributes in module.RESOURCE_ATTRIBUTE_MAP.items():
            defined[name].update(attributes)
    assert set(RESOURCES) == set(defined)
    for name, kind in RESOURCES.items():
        defined[name].pop('tenant_id', None)  # Neutron adds it.
        attributes = defined[name].items()
        shown = {key for key, how in attributes if how['is_visible']}
        assert set(kind().to_dict()) == shown | {'id', 'name', 'location'}
        if kind.allow_list:
            filters = {key for key, how in attributes if how.get('is_filter')}
            assert filters - set(kind._query_mapping._mapping) <= {'all_pages'}


def test_every_list_is_whole_in_pages(cloud, network, guests, tenant):
    cloud.audit()
    guests.boot(tenant.port(egress=5), allocated={})
    guests.boot(tenant.port(ingress=7), allocated={})
    cloud.settle()
    for kind in RESOURCES.values():
        if kind.allow_list:
            whole = cloud.neutron.call('GET', f'/v2.0{kind.base_path}')
            ids = [each['id'] for each in whole[kind.resources_key]]
            assert ids, kind
            assert [each.id for each in kind.list(network, limit=1)] == ids
            if kind.allow_fetch:
                assert kind(id=ids[0]).fetch(network).id == ids[0]


def test_a_resync(cloud, network, synced):
    assert list(sdk.AgentResourceSync.list(network, state='failed')) == []
    (sync,) = sdk.AgentResourceSync.list(network, host='cmp1')
    cloud.write(BR_A, 'inventories', {})
    (change,) = sync.plan(network)['changes']
    assert change['provider_name'] == BR_A

    assert sync.resync(network).trigger == 'manual'
    cloud.settle()
    assert sync.fetch(network).state == 'synced'
    assert cloud.totals(BR_A) == both(TEN_G)
    unknown = sdk.AgentResourceSync(id='no such agent')
    for act in (unknown.fetch, unknown.plan, unknown.resync):
        with pytest.raises(exceptions.NotFoundException):
            act(network)


def test_a_provider_is_drained_and_pruned(cloud, network, synced, tenant):
    (bridge,) = sdk.AgentResourceProvider.list(network, name=BR_B)
    bridge.disabled = True
    bridge.commit(network)
    cloud.settle()
    fit = sdk.AgentResourceFit(id=tenant.port('physnet1', egress=5))
    assert fit.fetch(network).reason['code'] == 'disabled'

    with pytest.raises(exceptions.ConflictException):
        bridge.force_prune(network)
    cloud.report(cmp1(b=None))
    bridge.delete(network)
    assert cloud.provider(BR_B) is None


def test_the_manuals_example(cloud, network, guests, tenant):
    page = (manual.SOURCE / 'python.rst').read_text()
    example = re.search(r'code-block:: python\n((?:\n| .*\n)+)', page)[1]
    server = guests.boot(tenant.port(egress=5), allocated={})
    (finding,) = sdk.AgentResourceAllocation.list(network, finding='missing')
    assert finding.consumer_id == server
    cloud.report(agents.sriov('cmp1', {'ens5f0': 9}))
    cloud.report(early := agents.ovs('cmp2', {'br-a': 9}))
    cloud.add_hypervisor('cmp2')
    with pytest.MonkeyPatch.context() as patch:
        connection = types.SimpleNamespace(network=network)
        patch.setattr(openstack, 'connect', lambda: connection)
        exec(textwrap.dedent(example), names := {})
    cloud.settle()
    assert [step['result'] for step in names['second'].steps] == ['repaired']
    assert cloud.sync(early)['state'] == 'synced'
    assert not [name for name in cloud.list_open() if 'ens5f0' in name]
    assert guests.held(server) == {BR_A: {'NET_BW_EGR_KILOBIT_PER_SEC': 5}}


@pytest.mark.parametrize('name', ['cmp1.example.org', 'Rack 1 #2 & 50%?'])
def test_a_chassis_of_any_name_is_fetched(cloud, network, name):
    cloud.add_hypervisor('cmp1')
    with chassis.enabled(cloud) as fleet:
        fleet.report(name, ovn.cms_options(a=1))
        found = sdk.AgentResourceSync(id=name).fetch(network)
    assert (found.id, found.state) == (name, 'synced')
