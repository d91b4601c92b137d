"""Guaranteed ports, bound by the real ML2 and its agent drivers."""

import types
import uuid

import pytest
from neutron.plugins.ml2 import driver_context, models
from neutron.plugins.ml2 import plugin as ml2_plugin
from neutron.plugins.ml2.drivers import mech_agent
from neutron_lib import context
from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api

from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, SRIOV
from tests.harness.binding import FAILED, Binder
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    PACKETS,
    amend,
    cmp1,
    codes,
)

pytestmark = pytest.mark.series

FQDN = 'short.example.org'


class VendorDriver(mech_agent.SimpleAgentMechanismDriverBase):
    """A third party's, built on Neutron's base class."""

    resource_provider_uuid5_namespace = uuid.UUID(int=1)

    def __init__(self):
        super().__init__('Vendor agent', 'vendor', {'connectivity': 'l2'})

    @property
    def connectivity(self):
        return 'l2'

    def get_allowed_network_types(self, agent=None):
        return ['vlan']

    def get_mappings(self, agent):
        return agent['configurations']['bridge_mappings']

    def get_standard_device_mappings(self, agent):
        return {k: [v] for k, v in self.get_mappings(agent).items()}


class ControllerDriver(api.MechanismDriver):
    """Takes no part in the sync, and claims every port on the host 'sdn'."""

    connectivity = 'l2'

    def initialize(self):
        pass

    def bind_port(self, context):
        if context.host == 'sdn':
            context.set_binding(context.segments_to_bind[0]['id'], 'sdn', {})

    def responsible_for_ports_allocation(self, context):
        return context.host == 'sdn'


@pytest.fixture
def cloud(stepped_cloud, monkeypatch):
    # ML2 would try each port that fails ten times.
    monkeypatch.setattr(ml2_plugin, 'MAX_BIND_TRIES', 1)
    return stepped_cloud


@pytest.fixture
def ports(cloud, tenant):
    return Binder(cloud, tenant)


@pytest.fixture
def third_parties(cloud, monkeypatch):
    ml2 = directory.get_plugin().mechanism_manager
    more = [
        types.SimpleNamespace(name='vendor', obj=VendorDriver()),
        types.SimpleNamespace(name='controller', obj=ControllerDriver()),
    ]
    drivers = [*ml2.ordered_mech_drivers, *more]
    monkeypatch.setattr(ml2, 'ordered_mech_drivers', drivers)
    cloud.restart()


def ovs(host, hypervisor=None, **options):
    state = agents.ovs(hypervisor or host, {'br-a': 1000}, **options)
    return {**state, 'host': host}


def sriov(host, hypervisor=None):
    return {**agents.sriov(hypervisor or host, {'ens1': 1000}), 'host': host}


def vendor(host, hypervisor=None):
    return {**ovs(host, hypervisor), 'agent_type': 'Vendor agent'}


def without_capacity(state):
    return amend(state, bandwidths={}, packet_processing_without_direction={})


def build_fleet(cloud):
    for hypervisor in ('same', FQDN, 'drained', 'off', 'sdn'):
        cloud.add_hypervisor(hypervisor)
    everything = {'tunnel': 1000, 'packet_rate': 100}
    for host, hypervisor in (('same', None), ('short', FQDN)):
        cloud.report(ovs(host, hypervisor, **everything))
        cloud.report(sriov(host, hypervisor))
        cloud.report(vendor(host, hypervisor))

    withdrawn = [ovs('drained', **everything), sriov('drained')]
    for state in withdrawn:
        cloud.report(state)
    for device in (f'{OVS}:br-a', f'{OVS}:rp_tunnelled', f'{SRIOV}:ens1'):
        cloud.allocate(f'drained:{device}', 10)
    cloud.allocate(f'drained:{OVS}', 10, PACKETS)
    for state in withdrawn:
        cloud.report(without_capacity(state))

    # Its file was copied from another host, and names that one.
    idle = {'br-a': {'egress': 0, 'ingress': 0}}
    cloud.report(amend(ovs('copy', 'same'), bandwidths=idle))
    cloud.report(amend(ovs('broken', 'same'), bandwidths=None))
    cloud.report(ovs('sdn'))
    cloud.report(without_capacity(ovs('sdn')))
    cloud.report(ovs('off'))
    cloud.neutron.call(
        'PUT',
        f'/v2.0/agents/{cloud.agent(ovs("off"))["id"]}',
        json={'agent': {'admin_state_up': False}},
    )


def try_to_bind(port, host, profile):
    """Run ML2's binding alone: storing each result takes far longer."""
    core, admin = directory.get_plugin(), context.get_admin_context()
    attempt = driver_context.PortContext(
        core,
        admin,
        {**port, 'binding:host_id': host, 'binding:profile': profile},
        core.get_network(admin, port['network_id']),
        models.PortBinding(host=host, vnic_type=port['binding:vnic_type']),
        None,
    )
    core.mechanism_manager.bind_port(attempt)
    return attempt.vif_type


BRIDGE, TUNNEL = f'{OVS}:br-a', f'{OVS}:rp_tunnelled'
NIC, VENDOR = f'{SRIOV}:ens1', 'Vendor agent:br-a'
# The port's host; its providers; its vif_type in-tree, and with our answer.
TABLE = [
    ('same', [f'same:{BRIDGE}'], 'ovs', 'ovs'),
    ('same', [f'same:{BRIDGE}', f'same:{OVS}'], 'ovs', 'ovs'),
    ('same', [f'same:{TUNNEL}'], 'ovs', 'ovs'),
    ('same', [f'same:{NIC}'], 'hw_veb', 'hw_veb'),
    ('same', [f'same:{VENDOR}'], 'vendor', 'vendor'),
    # The hypervisor has another name than the host.
    ('short', [f'{FQDN}:{BRIDGE}'], FAILED, 'ovs'),
    ('short', [f'{FQDN}:{TUNNEL}', f'{FQDN}:{OVS}'], FAILED, 'ovs'),
    ('short', [f'{FQDN}:{NIC}'], FAILED, 'hw_veb'),
    ('short', [f'{FQDN}:{VENDOR}'], FAILED, 'vendor'),
    # The provider is withdrawn.
    ('drained', [f'drained:{BRIDGE}', f'drained:{OVS}'], FAILED, 'ovs'),
    ('drained', [f'drained:{TUNNEL}'], FAILED, 'ovs'),
    ('drained', [f'drained:{NIC}'], FAILED, 'hw_veb'),
    # The provider is another host's.
    ('same', [f'{FQDN}:{BRIDGE}'], FAILED, FAILED),
    ('same', [f'drained:{NIC}'], FAILED, FAILED),
    ('short', [f'same:{VENDOR}'], FAILED, FAILED),
    ('short', [f'{FQDN}:{BRIDGE}', f'same:{OVS}'], FAILED, FAILED),
    ('copy', [f'same:{BRIDGE}'], FAILED, FAILED),
    ('copy', [f'same:{OVS}'], FAILED, FAILED),
    ('broken', [f'same:{BRIDGE}'], FAILED, FAILED),
    # The providers are of two drivers, or of none.
    ('same', [f'same:{BRIDGE}', f'same:{VENDOR}'], FAILED, FAILED),
    ('same', [str(uuid.UUID(int=2))], FAILED, FAILED),
    ('same', ['not a UUID'], FAILED, FAILED),
    # The agent is disabled.
    ('off', [f'off:{BRIDGE}'], FAILED, FAILED),
    # A driver that takes no part claims the port.
    ('sdn', [f'sdn:{BRIDGE}'], 'sdn', 'sdn'),
]


@pytest.mark.smoke
def test_what_binds_with_the_drivers_own_answers_and_with_ours(
    cloud, third_parties, tenant, ports
):
    def bind_all():
        return [
            try_to_bind(direct if NIC in names[0] else normal, host, profile)
            for (host, names, *_), profile in zip(TABLE, profiles, strict=True)
        ]

    build_fleet(cloud)
    normal = tenant.show(ports.create())
    direct = tenant.show(ports.create('physnet2', 'direct'))
    profiles = [ports.profile(*row[1]) for row in TABLE]
    with cloud.proxy.recording() as requests:
        assisted = bind_all()
    assert requests == []
    assert 'Cannot tell' not in cloud.log()
    cloud.kill()
    found = zip(TABLE, bind_all(), assisted, strict=True)
    assert [(*row[:2], own, ours) for row, own, ours in found] == TABLE


def test_a_guarantee_is_lowered_on_a_withdrawn_bridge(cloud, synced, tenant):
    port = tenant.port(egress=8000)
    before = tenant.schedule(port, 'cmp1')['binding:profile']['allocation']
    state = amend(cmp1(), bandwidths={'br-b': {'egress': 1}})
    assert codes(cloud.report(state)) == ['capacity_in_use']

    lowered = tenant.update(port, qos_policy_id=tenant.policy(egress=3000))
    assert lowered['binding:profile']['allocation'] != before
    assert lowered['binding:vif_type'] == 'ovs'
    assert sum(cloud.read(BR_A, 'usages').values()) == 3000


def test_a_live_migration_is_judged_by_its_destination(cloud, synced, ports):
    cloud.add_hypervisor(FQDN)
    cloud.report(ovs('short', FQDN))
    on_cmp1 = {
        'binding:host_id': 'cmp1',
        'binding:profile': ports.profile(BR_A),
    }
    port = ports.create(**on_cmp1)
    assert ports.bind_inactive(port, 'short', BR_A) is None
    assert ports.bind_inactive(port, 'short', f'{FQDN}:{BRIDGE}') == 'ovs'


@pytest.mark.long
def test_a_withdrawal_that_placement_has_not_taken(cloud, synced, ports):
    with cloud.proxy.refusing():
        assert cloud.report(without_capacity(cmp1()))['state'] == 'failed'
        assert ports.bind('cmp1', BR_A) == 'ovs'


@pytest.mark.long
def test_a_device_at_fault_that_we_never_synced(cloud, ports):
    cloud.add_hypervisor(FQDN)
    state = ovs('short', FQDN)
    cloud.report(state)
    cloud.sql('DELETE FROM rp_sync_agents')  # As the in-tree plugin leaves it.
    cloud.heartbeat(amend(state, bandwidths={'br-a': {'egress': '10G'}}))
    assert ports.bind('short', f'{FQDN}:{BRIDGE}') == 'ovs'


@pytest.mark.long
def test_any_spelling_of_a_uuid_binds(cloud, ports):
    cloud.add_hypervisor(FQDN)
    cloud.report(ovs('short', FQDN))
    provider = uuid.UUID(cloud.provider(f'{FQDN}:{BRIDGE}')['uuid'])
    assert ports.bind('short', provider.hex.upper()) == 'ovs'


def test_a_port_is_decided_once_and_no_other_driver_is_asked(
    cloud, synced, ports, monkeypatch
):
    asked, reads, read = [], [], reporter_rows.list_on_host
    monkeypatch.setattr(
        mech_agent.AgentMechanismDriverBase,
        'responsible_for_ports_allocation',
        lambda driver, context: asked.append(driver),
    )
    monkeypatch.setattr(
        reporter_rows, 'list_on_host', lambda *a: reads.append(a) or read(*a)
    )
    cloud.restart()
    assert ports.bind('cmp1', BR_A, AGENT_RP) == 'ovs'
    assert (asked, len(reads)) == ([], 1)


def test_if_our_code_raises_the_drivers_answer(
    cloud, synced, ports, monkeypatch
):
    monkeypatch.setattr(reporter_rows, 'list_on_host', lambda *_: 1 / 0)
    cloud.expect_exception('ZeroDivisionError')
    assert ports.bind('cmp1', BR_A) == 'ovs'
    assert cloud.log().count("the drivers' own answers stand") == 1
    assert ports.bind('cmp1', str(uuid.UUID(int=2))) == FAILED
