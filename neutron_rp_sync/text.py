"""Keep foreign text harmless in messages, logs and terminals.

The client imports this module too, so it needs the standard library alone.
"""

import reprlib
from collections.abc import Iterable

_REPR = reprlib.Repr()
_REPR.maxstring = 260  # Room for any name that Placement can hold.
_REPR.maxlevel = 2


def quote(value: object) -> str:
    """Show any value on one line, with bounded length and no control code."""
    return _REPR.repr(value)


def printable(text: str) -> str:
    """Spell out control characters; leave every script as it is."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def some_of(items: Iterable[str], most: int = 10) -> str:
    """Join a list that may be too long to read."""
    items = list(items)
    rest = f' and {len(items) - most} more' if len(items) > most else ''
    return ', '.join(items[:most]) + rest


def short_name(host: str) -> str:
    """Reduce a host's name to what its spellings have in common."""
    return host.strip().casefold().partition('.')[0]
