"""Values as JSON in a text column, read back by their type annotations.

The text is ASCII, which fits whatever character set the database has.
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
    """Return the value, or None if the text is damaged or of another shape.

    Fields that ``kind`` lacks are passed over: a later release may add some.
    """
    try:
        return convert(kind, json.loads(text)) if text else None
    except (ValueError, TypeError, RecursionError):
        return None


def convert(kind: Any, value: object) -> Any:
    """Build a ``kind`` of plain JSON values, or raise TypeError."""
    return _converter(kind)(value)


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    origin = typing.get_origin(kind)
    if kind is Any:
        return lambda value: value
    if origin is not None:
        parts = [_converter(each) for each in typing.get_args(kind)]
        if origin in (types.UnionType, typing.Union):  # With None, last.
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
    # Left out below, so that an audit's 100,000 records share them.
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

    Digests are stored: a change here makes every agent sync again.
    """
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
