"""Reporters and ports as plain values, for the tests of pure rules."""

import datetime
import uuid

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.port import Group, Port
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters.last_written import LastWritten, WrittenProvider
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey, SyncState
from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sync import tree
from tests.harness.cloud import EGRESS

NORMAL, DIRECT = 'CUSTOM_VNIC_TYPE_NORMAL', 'CUSTOM_VNIC_TYPE_DIRECT'
OVS = ProviderNaming(
    agents.OVS, uuid.UUID(int=1), frozenset([NORMAL, DIRECT]), 'rp_tunnelled'
)
SRIOV = ProviderNaming(
    agents.SRIOV, uuid.UUID(int=2), frozenset([DIRECT]), 'rp_tunnelled'
)
BR_A = ProviderKey('cmp1', 'br-a')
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


def reporter(
    devices, wrote=(), host='cmp1', hypervisor='cmp1', naming=OVS, **fields
):
    """Make an agent whose devices are all on physnet0.

    :param devices: the egress of each.
    :param wrote: the keys of the providers to which it last gave capacity.
    """
    options = raw_report.pick_options(
        {
            'resource_provider_bandwidths': {
                name: {'egress': amount} for name, amount in devices.items()
            },
            'resource_provider_hypervisors': dict.fromkeys(
                devices, hypervisor
            ),
        }
    )
    raw = raw_report.RawReport(naming, host, options, {'physnet0': [*devices]})
    written = LastWritten()
    for key in wrote:
        name = naming.provider_name(*key)
        record = WrittenProvider(
            key.device, name, None, 1, '', True, True, None
        )
        written = written.with_provider(
            key.hypervisor, naming.provider_uuid(*key), record
        )
    return reporter_of(raw, last_written=written.dump(), **fields)


def port(id='p', egress=1, server='s', names=(), vnic_type='normal'):
    """Make a port that is bound on physnet0 of cmp1."""
    physnet = 'CUSTOM_PHYSNET_PHYSNET0'
    traits = frozenset([physnet, f'CUSTOM_VNIC_TYPE_{vnic_type.upper()}'])
    return Port(
        id,
        1,
        'project',
        server,
        'cmp1',
        (Group({EGRESS: egress}, traits, True),) if egress else (),
        tuple(names),
        vnic_type,
        'ovs' if vnic_type == 'normal' else 'hw_veb',
        physnet,
        'physnet0',
    )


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
