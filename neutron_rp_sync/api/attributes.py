"""The kinds of attribute that our API definitions are made of."""

from collections.abc import Callable
from typing import Any

from neutron_lib.api import converters


def shown(**flags: object) -> dict[str, Any]:
    return {
        'allow_post': False,
        'allow_put': False,
        'is_visible': True,
        **flags,
    }


def filterable(convert: Callable[[Any], Any] = str) -> dict[str, Any]:
    return shown(is_filter=True, convert_to=convert)


def key(convert: Callable[[Any], Any] = str) -> dict[str, Any]:
    """Describe an attribute that a list can be filtered and sorted by."""
    return shown(is_filter=True, is_sort_key=True, convert_to=convert)


def uuid_key() -> dict[str, Any]:
    return key(lambda value: str(value).lower())


def owner() -> dict[str, Any]:
    """Describe the ``project_id`` by which Neutron checks policy."""
    return {**key(), 'required_by_policy': True}


def filter_only(convert: Callable[[Any], Any] = str) -> dict[str, Any]:
    """Describe a parameter of a list that is no field of its items."""
    return shown(is_visible=False, is_filter=True, convert_to=convert)


def all_pages() -> dict[str, Any]:
    """Describe the parameter that turns paging off.

    Use it for lists where computing one page costs as much as the whole list.
    """
    return filter_only(converters.convert_to_boolean)
