"""Store values as JSON text, and load them by their type annotations.

The text is ASCII, so it fits a column of any character set.
"""

import dataclasses
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable
from typing import Any


def dump(value: object) -> str:
    return json.dumps(value, separators=(',', ':'), default=vars)


def load(kind: Any, text: str | None) -> Any:
    """Parse ``text`` as a ``kind``. Return None if it is not a valid one.

    Unknown fields are ignored, because a later release may have stored them.
    """
    try:
        return convert(kind, json.loads(text)) if text else None
    except (ValueError, TypeError, RecursionError):
        return None


def convert(kind: Any, value: object) -> Any:
    """Build a ``kind`` from parsed JSON, or raise TypeError."""
    return _converter(kind)(value)


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    origin = typing.get_origin(kind)
    if kind is Any:
        return lambda value: value
    if origin is not None:
        parts = [_converter(each) for each in typing.get_args(kind)]
        # The only supported union is ``X | None``, in that order.
        if origin in (types.UnionType, typing.Union):
            return lambda value: None if value is None else parts[0](value)
        if len(parts) == 1:
            return lambda value: list(map(parts[0], _check(list, value)))
        return lambda value: {
            k: parts[1](v) for k, v in _check(dict, value).items()
        }
    if not (dataclasses.is_dataclass(kind) or issubclass(kind, tuple)):
        return functools.partial(
            _check, int | float if kind is float else kind
        )
    fields = {k: _converter(v) for k, v in typing.get_type_hints(kind).items()}
    # ``build`` omits a value that equals its default. An audit's 100,000
    # records then share one default object instead of each holding a copy.
    defaults = getattr(kind, '_field_defaults', {}).items()

    def build(value: Any) -> Any:
        if isinstance(value, list):
            value = dict(zip(fields, value, strict=False))
        return kind(
            **{
                name: fields[name](each)
                for name, each in _check(dict, value).items()
                if name in fields and (name, each) not in defaults
            }
        )

    return build


def _check(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f'not {kind}')
    return value


def make_digest(*values: object) -> str:
    """Return a short hash of the values.

    Digests are stored in the database. If the algorithm changes, no stored
    digest matches any more and every agent is synced again.
    """
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
