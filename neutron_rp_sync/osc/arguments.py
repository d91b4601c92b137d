"""Arguments as people type them."""

import argparse
import datetime
import re
import uuid

import iso8601

from neutron_rp_sync.text import quote

OVS = 'Open vSwitch agent'
SRIOV = 'NIC Switch agent'
OVN = 'OVN Controller agent'
OVN_GATEWAY = 'OVN Controller Gateway agent'
# As "openstack network agent list --agent-type" spells them.
SHORT_AGENT_TYPES = {
    OVS: 'open-vswitch',
    SRIOV: 'nic',
    OVN: 'ovn-controller',
    OVN_GATEWAY: 'ovn-controller-gateway',
}
# With no space, hyphen or underscore, and no "agent" at the end.
AGENT_TYPES = {
    'ovs': [OVS],
    'openvswitch': [OVS],
    'sriov': [SRIOV],
    'sriovnicswitch': [SRIOV],
    'nic': [SRIOV],
    'nicswitch': [SRIOV],
    'linuxbridge': ['Linux bridge agent'],
    'ovn': [OVN, OVN_GATEWAY],
    'ovncontroller': [OVN],
    'ovncontrollergateway': [OVN_GATEWAY],
}
AGENT_HELP = 'ID, start of an ID, or host'

_AGE = re.compile(
    r'(\d{1,6}(?:\.\d+)?) *'
    r'(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?(?: +ago)?'
)
_SECONDS = {'s': 1, 'm': 60, 'h': 3600, 'd': 86400, 'w': 604800}


def text(typed: str) -> str:
    # An unset shell variable must not select the whole fleet.
    if not typed.strip():
        raise argparse.ArgumentTypeError('must not be empty')
    return typed.strip()


def code(typed: str) -> str:
    return re.sub(r'[\s-]+', '_', typed.strip().lower())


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
    return AGENT_TYPES.get(bare, [typed, f'{typed} agent'])


def moment(typed: str) -> str:
    """Turn an age or an ISO 8601 time into a time in UTC."""
    words = ' '.join(typed.lower().split())
    utc = datetime.timezone.utc
    try:
        if age := _AGE.fullmatch(words):
            when = datetime.datetime.now(utc) - datetime.timedelta(
                seconds=float(age[1]) * _SECONDS[age[2][0]]
            )
        else:
            when = iso8601.parse_date(re.sub(r' ?utc$', 'z', words).upper())
        return when.astimezone(utc).isoformat(timespec='seconds')[:19] + 'Z'
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f'{quote(typed)} is not a time. Give an age such as 90m, 12h or '
            '7d, or a time in UTC such as 2026-12-01 or "2026-12-01 09:30"'
        ) from None


def as_uuid(typed: str) -> str | None:
    try:
        return str(uuid.UUID(typed.strip()))
    except ValueError:
        return None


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
        'sriov, ovn, or the full name of any type',
    )
