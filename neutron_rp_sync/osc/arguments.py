"""Arguments as people type them."""

import argparse
import re
import uuid

from osc_lib import exceptions

from neutron_rp_sync.text import quote

OVS = 'Open vSwitch agent'
SRIOV = 'NIC Switch agent'
# As "openstack network agent list --agent-type" spells them.
SHORT_AGENT_TYPES = {OVS: 'open-vswitch', SRIOV: 'nic'}

_AGENT_TYPES = {
    'ovs': OVS,
    'openvswitch': OVS,
    'sriov': SRIOV,
    'sriovnicswitch': SRIOV,
    'nic': SRIOV,
    'nicswitch': SRIOV,
    'linuxbridge': 'Linux bridge agent',
}


def text(typed: str) -> str:
    # An unset shell variable must not select the whole fleet.
    if not typed.strip():
        raise argparse.ArgumentTypeError('must not be empty')
    return typed.strip()


def code(typed: str) -> str:
    return typed.strip().lower().replace('-', '_')


def seconds(typed: str) -> float:
    try:
        value = float(typed)
    except ValueError:
        value = 0
    if not 0 < value < float('inf'):
        raise argparse.ArgumentTypeError(
            f'{quote(typed)} is not a positive number of seconds'
        )
    return value


def agent_types(typed: str) -> list[str]:
    """List the agent types that may be meant; the server ignores case."""
    typed = text(typed)
    bare = re.sub(r'[\s_-]', '', typed.lower()).removesuffix('agent')
    if bare in _AGENT_TYPES:
        return [_AGENT_TYPES[bare]]
    return [typed, f'{typed} agent']


def as_uuid(typed: str) -> str | None:
    try:
        return str(uuid.UUID(typed.strip()))
    except ValueError:
        return None


def agent_id(typed: str) -> str:
    if found := as_uuid(typed):
        return found
    raise exceptions.CommandError(
        f'{quote(typed)} is not an agent ID. If it is a host, give it to '
        '--host of "network agent resync" or "network agent sync list".'
    )


def add_agent_selectors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--host',
        metavar='<host>',
        type=text,
        help='Only the agents on this host, in any letter case',
    )
    parser.add_argument(
        '--agent-type',
        metavar='<agent-type>',
        type=agent_types,
        help='Only the agents of this type: open-vswitch or ovs, nic or '
        'sriov, or the full name of any type',
    )


def nobody_matches(args: argparse.Namespace) -> str:
    wanted = [f'on the host {quote(args.host)}'] if args.host else []
    if args.agent_type:
        wanted.append(f'of the type {quote(args.agent_type[0])}')
    return f'No agent {" and ".join(wanted)} reports resources to Placement.'
