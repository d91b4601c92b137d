"""Reporters, ports and the like as plain values, for tests of pure rules."""

import dataclasses
import datetime
import uuid

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import open_ledgers
from neutron_rp_sync.guarantees.port import Group, Port
from neutron_rp_sync.guarantees.view import describe
from neutron_rp_sync.health import rules
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import Provider, Summary, Usage
from neutron_rp_sync.queue.settle_request import Backlog
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters.last_written import (
    LastWritten,
    WrittenProvider,
    WrittenTree,
)
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey, SyncState
from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sync import tree
from tests.harness.cloud import EGRESS, PACKETS

NORMAL, DIRECT = 'CUSTOM_VNIC_TYPE_NORMAL', 'CUSTOM_VNIC_TYPE_DIRECT'
OVS = ProviderNaming(
    agents.OVS, uuid.UUID(int=1), frozenset([NORMAL, DIRECT]), 'rp_tunnelled'
)
SRIOV = ProviderNaming(
    agents.SRIOV, uuid.UUID(int=2), frozenset([DIRECT]), 'rp_tunnelled'
)
PHYSNET0, TUNNELLED = (
    'CUSTOM_PHYSNET_PHYSNET0',
    'CUSTOM_NETWORK_TUNNEL_PROVIDER',
)
AGENT = ProviderKey('cmp1')
BR_A, BR_B = ProviderKey('cmp1', 'br-a'), ProviderKey('cmp1', 'br-b')
TUNNEL = ProviderKey('cmp1', 'rp_tunnelled')
TYPO = 'fast'


def reporter_of(raw, id='agent', started=0, **state):
    return Reporter(
        ReporterKey('agents', id),
        raw.naming.agent_type,
        raw.host,
        True,
        datetime.datetime(2000, 1, 1) + datetime.timedelta(seconds=started),
        raw.naming,
        raw,
        SyncState(**state),
    )


def record(key=BR_A, naming=OVS, **fields):
    """Make the record of a provider to which a sync gave capacity."""
    name = naming.provider_name(*key)
    usual = WrittenProvider(key.device, name, None, 1, '', True, True, None)
    return usual._replace(**fields)


def reporter(
    devices,
    wrote=(),
    host='cmp1',
    hypervisor='cmp1',
    naming=OVS,
    *,
    rate=None,
    mappings=None,
    defaults=None,
    silent=False,
    card=None,
    trees=None,
    **fields,
):
    """Make an agent. Without ``mappings``, its devices are on physnet0.

    :param devices: the egress of each.
    :param wrote: the keys of the providers to which it last gave capacity, or
        a dictionary with the fields of each one's record.
    :param rate: its packet rate.
    :param silent: it has stopped sending resource information.
    :param trees: by hypervisor, a WrittenTree to which ``wrote`` is added.
    """
    options = raw_report.pick_options(
        {
            'resource_provider_bandwidths': {
                name: {'egress': amount} for name, amount in devices.items()
            },
            'resource_provider_hypervisors': dict.fromkeys(
                [*devices, TUNNEL.device], hypervisor
            ),
            'resource_provider_inventory_defaults': defaults,
            'resource_provider_packet_processing_without_direction': (
                {hypervisor: {'any': rate}} if rate else {}
            ),
        }
    )
    if mappings is None:
        mappings = {'physnet0': [d for d in devices if d != TUNNEL.device]}
    raw = raw_report.RawReport(naming, host, options, mappings, card=card)
    found = {key.hypervisor: WrittenTree('root') for key in wrote}
    written = LastWritten(found | (trees or {}))
    for key in wrote:
        changes = wrote[key] if isinstance(wrote, dict) else {}
        written = written.with_provider(
            key.hypervisor,
            naming.provider_uuid(*key),
            record(key, naming, **changes),
        )
    made = reporter_of(raw, last_written=written.dump(), **fields)
    return dataclasses.replace(made, raw=None) if silent else made


def nic_agent(devices, wrote=(), **fields):
    return reporter(devices, wrote, **{'naming': SRIOV, 'id': 'nic', **fields})


def provider(
    capacity=100,
    used=0,
    host='cmp1',
    device='br-a',
    physnet='physnet0',
    naming=OVS,
    reserved=0,
    traits=None,
    **fields,
):
    """Make the view of a provider that Placement has as it is reported.

    :param device: None for the agent's own provider, with a packet rate.
    """
    key, name = ProviderKey(host, device), EGRESS if device else PACKETS
    agent = reporter(
        {device: 1} if device else {},
        {key: {'reserved': {name: reserved}}},
        host,
        host,
        naming,
        rate=1,
        mappings={physnet: [device]} if physnet else {},
    )
    parent = naming.provider_uuid(host) if device else 'root'
    listed = Provider(
        naming.provider_uuid(*key), naming.provider_name(*key), parent, 1
    )
    made = describe(naming, key, [agent], (), listed)
    summary = Summary(
        made.offer.traits if traits is None else frozenset(traits),
        {name: Usage(capacity, used)},
    )
    return made._replace(summary=summary, **fields)


def port(
    id='p',
    egress=1,
    server='s',
    names=(),
    vnic_type='normal',
    *,
    packets=0,
    physnet='physnet0',
    **fields,
):
    """Make a port that is bound on cmp1.

    :param physnet: None for a tunnel.
    """
    network = f'CUSTOM_PHYSNET_{physnet.upper()}' if physnet else TUNNELLED
    vnic = f'CUSTOM_VNIC_TYPE_{vnic_type.upper()}'
    groups = (
        Group({EGRESS: egress}, frozenset([network, vnic]), True),
        Group({PACKETS: packets}, frozenset([vnic]), False),
    )
    return Port(
        id=id,
        revision=1,
        project_id='project',
        device_id=server,
        host='cmp1',
        groups=tuple(each for each in groups if any(each.resources.values())),
        providers=tuple(names),
        vnic_type=vnic_type,
        vif_type='ovs' if vnic_type == 'normal' else 'hw_veb',
        bound_trait=network,
        physnet=physnet,
    )._replace(**fields)


def ledger(*ports, agent=None, allocated=None):
    """Open br-a's ledger. It has 100 kbit/s, unless ``agent`` says otherwise.

    :param allocated: the egress of each consumer.
    """
    carriers = Carriers([agent or reporter({'br-a': 100})], ())
    opened = open_ledgers(carriers, ports)[OVS.provider_uuid(*BR_A)]
    return opened.beside(
        {k: {EGRESS: v} for k, v in (allocated or {}).items()}
    )


def counts(states=None, **fields):
    """Count the agents of a cloud in which two are synced."""
    usual = {
        'errors': {},
        'warnings': {},
        'stuck': [],
        'closed': {},
    }
    states = {'synced': 2} if states is None else states
    return rules.Counts(states, **usual | fields)


def facts(**fields):
    """Describe a sound cloud, which is audited every 300 seconds."""
    usual = {
        'agents': counts(),
        'disabled_providers': 0,
        'audit_interval': 300,
        'stage_ages': {'drift': 0, 'capacity': 0, 'allocations': 0},
        'worker_age': 0,
        'first_start_age': 0,
        'backlog': Backlog(),
    }
    unknown = dict.fromkeys(f.name for f in dataclasses.fields(rules.Facts))
    return rules.Facts(**unknown | usual | fields)


def build_tree(
    agent, hypervisor='cmp1', root='root', present=(), peers=(), disabled=()
):
    carriers = Carriers([agent, *peers], disabled)
    return tree.build(
        agent,
        agent.report,
        hypervisor,
        root,
        present,
        lambda key: carriers.describe(agent.naming, key),
    )
