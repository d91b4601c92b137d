"""The kinds of attribute that our API definitions are made of."""

from collections.abc import Callable
from typing import Any


def shown(**flags: object) -> dict[str, Any]:
    return {
        'allow_post': False,
        'allow_put': False,
        'is_visible': True,
        **flags,
    }


def key(convert: Callable[[Any], Any] = str) -> dict[str, Any]:
    """Describe an attribute that a list can be filtered and sorted by."""
    return shown(is_filter=True, is_sort_key=True, convert_to=convert)


def uuid_key() -> dict[str, Any]:
    return key(lambda value: str(value).lower())
