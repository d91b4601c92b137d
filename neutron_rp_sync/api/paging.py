"""The parameters of a list call, as Neutron hands them to a plugin."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from neutron_lib import exceptions

from neutron_rp_sync.api import definition
from neutron_rp_sync.text import quote


@dataclasses.dataclass(frozen=True)
class Query:
    filters: Mapping[str, Sequence[Any]] | None = None
    fields: Sequence[str] | None = None
    sorts: Sequence[tuple[str, bool]] | None = None
    limit: int | None = None
    marker: str | None = None
    page_reverse: bool = False

    def conditions(self, collection: str) -> dict[str, Sequence[Any]]:
        """Give the filters; with filter_validation off, the known ones."""
        attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]
        return {
            name: values
            for name, values in (self.filters or {}).items()
            if attributes.get(name, {}).get('is_filter')
        }

    def order(self, collection: str) -> list[tuple[str, bool]]:
        """Give a total order, in the direction in which to walk it."""
        attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]
        sorts = dict(self.sorts or ())
        sorts.setdefault('id', True)
        for name in sorts:
            if not attributes.get(name, {}).get('is_sort_key'):
                raise exceptions.BadRequest(
                    resource=collection, msg=f'cannot sort by {quote(name)}'
                )
        return [(name, up != self.page_reverse) for name, up in sorts.items()]

    def wants(self, field: str) -> bool:
        return not self.fields or field in self.fields

    def project(self, resource: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in resource.items() if self.wants(k)}

    def present(self, walked: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Turn a page that was walked in ``order`` into the reply."""
        page = [self.project(resource) for resource in walked]
        return page[::-1] if self.page_reverse else page
