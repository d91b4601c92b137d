"""Format values for messages, logs and terminals, escaping untrusted text.

The client imports this module too, so it may use only the standard library.
"""

import re
import reprlib
from collections.abc import Iterable, Mapping

_REPR = reprlib.Repr()
_REPR.maxstring = 260  # Room for any name that Placement can hold.
_REPR.maxlevel = 2

_BITS = ('kbit/s', 'Mbit/s', 'Gbit/s', 'Tbit/s')
_PACKETS = ('kpps', 'Mpps', 'Gpps')
_CLASSES = {
    'NET_BW_EGR_KILOBIT_PER_SEC': ('egress', _BITS),
    'NET_BW_IGR_KILOBIT_PER_SEC': ('ingress', _BITS),
    'NET_PACKET_RATE_KILOPACKET_PER_SEC': ('packets', _PACKETS),
    'NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC': ('packets out', _PACKETS),
    'NET_PACKET_RATE_IGR_KILOPACKET_PER_SEC': ('packets in', _PACKETS),
}
_WHY_CLOSED = {
    'disabled': 'an operator has disabled it',
    'agent_disabled': 'its agent is disabled',
    'agent_down': 'its agent is down',
    'orphaned': 'no agent reports it',
    'driver_removed': 'its driver is not in mechanism_drivers',
}


def quote(value: object) -> str:
    """Return a repr on one line, of bounded length, without control codes."""
    return _REPR.repr(value)


def printable(text: str) -> str:
    """Escape unprintable characters, and keep other non-ASCII text."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def some_of(items: Iterable[str], most: int = 10) -> str:
    """Join the first ``most`` items with commas, and count the rest."""
    items = list(items)
    rest = f' and {len(items) - most} more' if len(items) > most else ''
    return ', '.join(items[:most]) + rest


def short_name(host: str) -> str:
    """Return a host name without its domain, in lower case."""
    return host.strip().casefold().partition('.')[0]


def code(typed: str) -> str:
    """Normalize a typed code, as from 'Agent-Down' to 'agent_down'."""
    return re.sub(r'[\s-]+', '_', typed.strip().lower())


def label(resource_class: str) -> str:
    return _CLASSES.get(resource_class, (resource_class,))[0]


def scaled(resource_class: str, amount: int) -> tuple[str, str]:
    if resource_class not in _CLASSES:
        return str(amount), ''
    units = _CLASSES[resource_class][1]
    power = min((len(str(amount)) - 1) // 3, len(units) - 1)
    return f'{amount / 1000**power:.4g}', f' {units[power]}'


def amount(resource_class: str, value: int) -> str:
    return ''.join(scaled(resource_class, value))


def amounts(by_class: Mapping[str, int]) -> str:
    return ', '.join(
        f'{label(k)} {amount(k, v)}' for k, v in sorted(by_class.items())
    )


def why_closed(reason: str) -> str:
    """Put a ``ClosedReason`` into words that follow "closed, because"."""
    return _WHY_CLOSED.get(reason, reason)


def duration(seconds: float) -> str:
    for unit, length in (('days', 86400), ('h', 3600), ('min', 60)):
        if seconds >= 2 * length:
            return f'{seconds // length:.0f} {unit}'
    return f'{seconds:.0f} s'
