"""Declare command-line arguments, and parse their values leniently."""

import argparse
import datetime
import re
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from neutron_rp_sync.text import code as code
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
# The accepted spellings, after ``agent_types`` has removed spaces, hyphens,
# underscores and a final "agent".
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

# A function that adds one argument to a parser.
Argument = Callable[[Any], object]

_AGE = re.compile(
    r'(\d{1,6}(?:\.\d+)?) *'
    r'(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?(?: +ago)?'
)
_UTC = datetime.timezone.utc
_SECONDS = {'s': 1, 'm': 60, 'h': 3600, 'd': 86400, 'w': 604800}


def text(typed: str) -> str:
    # An unset shell variable must not select the whole fleet.
    if not typed.strip():
        raise argparse.ArgumentTypeError('must not be empty')
    return typed.strip()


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
    """Convert an age, or an unambiguous date and time, to ISO 8601 in UTC."""
    words = ' '.join(typed.lower().split())
    try:
        if age := _AGE.fullmatch(words):
            when = datetime.datetime.now(_UTC) - datetime.timedelta(
                seconds=float(age[1]) * _SECONDS[age[2][0]]
            )
        else:
            (when,) = _read_times(words.upper())
        return when.astimezone(_UTC).isoformat(timespec='seconds')[:19] + 'Z'
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f'{quote(typed)} is not a time, or could mean several. Give an '
            'age such as 90m, 12h or 7d, or a time in UTC such as 2026-12-01 '
            'or "2026-12-01 09:30"; for another zone add its offset, as +0200'
        ) from None


def _read_times(words: str) -> set[datetime.datetime]:
    """Return every time that the text may mean; 01/02/2026 gives two."""
    # Imported late, so that it does not slow every ``openstack`` command.
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> datetime.tzinfo:
        if name and offset is None:
            raise ValueError(name)  # CST is the name of three zones.
        return datetime.timezone(datetime.timedelta(seconds=offset or 0))

    # dateutil reads UTC+2 the POSIX way, as two hours behind UTC. Keep only
    # the offset, which it reads as people expect.
    words = re.sub(r'(UTC|GMT) ?(?=[+-])', '', words)
    swaps = not re.match(r'\d{4}', words)
    return {
        parser.parse(
            words,
            default=datetime.datetime(year, 1, 1, tzinfo=_UTC),
            dayfirst=swaps and day_first,
            yearfirst=year == 2000,
            tzinfos=zone,
        )
        for year in (2000, 2004)
        for day_first in (False, True)
    }


def as_uuid(typed: str) -> str | None:
    try:
        return str(uuid.UUID(typed.strip()))
    except ValueError:
        return None


def value(name: str, help: str, **options: Any) -> Argument:
    """Declare an option or a positional argument that takes some text."""
    options = {'metavar': f'<{name.lstrip("-")}>', 'type': text, **options}
    return lambda parser: parser.add_argument(name, help=help, **options)


def code_of(
    codes: Iterable[object], name: str, help: str, **options: Any
) -> Argument:
    """Declare an option that takes one of these codes, and list them."""
    # The manual's generator would not expand argparse's %(choices)s.
    choices = list(map(str, codes))
    help = f'{help}: {", ".join(choices)}'
    return value(name, help, type=code, choices=choices, **options)


def several(singular: str, help: str, **options: Any) -> Argument:
    metavar = f'<{singular}>'
    return value(f'{singular}s', help, nargs='*', metavar=metavar, **options)


def flag(name: str, help: str, **options: Any) -> Argument:
    options = {'action': 'store_true', **options}
    return lambda parser: parser.add_argument(name, help=help, **options)


def one_of(*choices: Argument, required: bool = False) -> Argument:
    def add(parser: argparse.ArgumentParser) -> None:
        group = parser.add_mutually_exclusive_group(required=required)
        for choice in choices:
            choice(group)

    return add


AGENT_SELECTORS = (
    value('--host', 'Only the agents on this host, in any letter case'),
    value(
        '--agent-type',
        'Only the agents of this type: open-vswitch or ovs, nic or sriov, '
        'ovn, or the full name of any type',
        type=agent_types,
    ),
)
