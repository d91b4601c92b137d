"""The parameters of a list call, as Neutron hands them to a plugin."""

import dataclasses
import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from neutron_lib import exceptions

from neutron_rp_sync.text import quote

_Item = dict[str, Any]

# The cap on ``limit``. A database rejects a huge LIMIT with an error.
_MOST_ITEMS = 2**31 - 1
_ANY_CASE = ('host', 'hypervisor', 'agent_type', 'name', 'consumer_id')
_ID = re.compile(r'(^|_)id(_prefix)?$')
_HEX = re.compile(r'(req-)?[0-9a-f-]{4,}', re.IGNORECASE)


class UnknownMarker(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Query:
    attributes: Mapping[str, Mapping[str, Any]]
    filters: Mapping[str, Sequence[Any]] | None = None
    fields: Sequence[str] | None = None
    sorts: Sequence[tuple[str, bool]] | None = None
    limit: int | None = None
    marker: str | None = None
    page_reverse: bool = False

    @property
    def conditions(self) -> dict[str, Sequence[Any]]:
        """The filters to apply.

        Unknown filters, which arrive if ``filter_validation`` is off, are
        dropped.
        """
        return {
            name: spell_ids(values) if _ID.search(name) else values
            for name, values in (self.filters or {}).items()
            if self.attributes.get(name, {}).get('is_filter')
            and name != 'all_pages'
        }

    @property
    def order(self) -> list[tuple[str, bool]]:
        """The sort keys, including ``id``, reversed for ``page_reverse``."""
        sorts = dict(self.sorts or ())
        sorts.setdefault('id', True)
        for name in sorts:
            if not self.attributes.get(name, {}).get('is_sort_key'):
                raise exceptions.BadRequest(
                    resource='list', msg=f'cannot sort by {quote(name)}'
                )
        return [(name, up != self.page_reverse) for name, up in sorts.items()]

    @property
    def page_size(self) -> int | None:
        if not self.limit or any((self.filters or {}).get('all_pages', ())):
            return None
        return min(self.limit, _MOST_ITEMS)

    def wants(self, field: str) -> bool:
        return not self.fields or field in self.fields

    def project(self, item: _Item) -> _Item:
        if not self.fields:
            return item
        return {k: v for k, v in item.items() if k in self.fields}

    def walk(self, items: Iterable[_Item]) -> list[_Item]:
        """Sort, filter and page items in memory, in ``order``."""
        found, conditions = list(items), self.conditions
        for name, ascending in reversed(self.order):
            found.sort(key=_sort_key(name), reverse=not ascending)
        if self.marker:
            ids = [item['id'] for item in found]
            marker = self.attributes['id']['convert_to'](self.marker)
            if marker not in ids:
                raise UnknownMarker
            found = found[ids.index(marker) + 1 :]
        page = [item for item in found if _matches(item, conditions)]
        return page[: self.page_size]

    def present(self, walked: Iterable[_Item]) -> list[_Item]:
        """Select the requested fields, and undo ``page_reverse``'s order."""
        page = [self.project(item) for item in walked]
        return page[::-1] if self.page_reverse else page

    def page(self, items: Iterable[_Item]) -> list[_Item]:
        try:
            return self.present(self.walk(items))
        except UnknownMarker:
            raise exceptions.BadRequest(
                resource='list',
                msg=f'the marker {quote(self.marker)} names no item',
            ) from None


def make_id(row: _Item, identity: Sequence[str]) -> str:
    """Return a stable ID for a computed row, for use as a paging marker."""
    fields = ascii([row[name] for name in identity])
    return str(uuid.uuid5(uuid.NAMESPACE_OID, fields))


def spell_ids(ids: Sequence[Any]) -> list[Any]:
    """Return the IDs, plus the lower-case form of each UUID-like one.

    The original is kept too, because a chassis' name is case-sensitive.
    """
    uuids = (x for x in ids if isinstance(x, str) and _HEX.fullmatch(x))
    return list(dict.fromkeys([*ids, *map(str.lower, uuids)]))


def _sort_key(name: str) -> Callable[[_Item], Any]:
    return lambda item: (item[name] is not None, item[name])


def _matches(item: _Item, conditions: Mapping[str, Sequence[Any]]) -> bool:
    for name, values in conditions.items():
        have = [item[name]]
        if name == 'host':
            have.append(item.get('hypervisor'))
        if name in _ANY_CASE:
            have = [value.casefold() for value in have if value]
            values = [value.casefold() for value in values]
        if not any(value in values for value in have):
            return False
    return True
