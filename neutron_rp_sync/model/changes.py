"""The four kinds of write that a sync makes to a resource provider."""

import dataclasses

from neutron_rp_sync.model.providers import Inventories


@dataclasses.dataclass(frozen=True)
class Create:
    name: str
    parent: str | None


@dataclasses.dataclass(frozen=True)
class Update:
    name: str
    parent: str | None


@dataclasses.dataclass(frozen=True)
class SetTraits:
    traits: frozenset[str]


@dataclasses.dataclass(frozen=True)
class SetInventories:
    inventories: Inventories


Change = Create | Update | SetTraits | SetInventories
