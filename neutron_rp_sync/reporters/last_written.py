"""What an agent's syncs last saw in Placement or wrote to it.

The next sync skips a provider whose name, parent, generation and wanted state
still match its record. A *closed* provider keeps its totals but takes no new
port. A *withdrawn* class is one that the agent no longer reports.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.model import stored
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Provider


class WrittenProvider(NamedTuple):
    """The record of one provider, as the last sync left it.

    A record is stored as a JSON list, so a new field must go last and have a
    default.
    """

    device: str | None
    name: str
    parent: str | None
    # The generation after our last read or write. None forces the next sync to
    # read the provider, for example after a failed write.
    generation: int | None
    # ``Wanted.digest`` of the state that the sync found or wrote.
    digest: str
    # The report needs the provider to exist, with this name and parent.
    offered: bool
    # Whether this agent gave the provider capacity. None if the sync left the
    # inventories alone, as when another agent of the hypervisor owns them.
    has_capacity: bool | None
    # The ``capacity_in_use`` warning, if more is allocated than is reported.
    in_use: str | None
    # The ClosedReason, if the provider was written as closed.
    closed: str | None = None
    # By class, the capacity that is held back for ports with no allocation.
    reserved: Mapping[str, int] = {}
    # The reported value of ``reserved``, for each class in which we raised it.
    own_reserved: Mapping[str, int] = {}
    # Closed or withdrawn, but only the free part is reserved. A departing
    # server frees capacity, so each closing pass queues a sync to reserve it.
    watched: bool = False
    # The vnic traits of its driver that the provider could not bind.
    unbindable: Sequence[str] = []
    # The provider keeps the totals it had, as when its part of the report is
    # invalid. Only a sync reads those totals from Placement, so the audit
    # cannot tell whether the reservation is right.
    frozen: bool = False

    @property
    def is_settled(self) -> bool:
        """Whether an unchanged generation proves the provider still right.

        It does not when the inventories depend on allocations or on ports:
        removing an allocation or binding a port changes no generation.
        """
        return not (
            self.in_use or self.reserved or self.watched or self.frozen
        )

    def is_in_place(self, provider: Provider) -> bool:
        return self.name == provider.name and self.parent == provider.parent

    def is_unchanged(self, provider: Provider) -> bool:
        return (
            self.is_in_place(provider)
            and self.generation == provider.generation
        )

    def invalidate(self) -> 'WrittenProvider':
        return self._replace(generation=None)


@dataclasses.dataclass(frozen=True)
class WrittenTree:
    """One hypervisor's root provider, and our records under it by UUID."""

    root_uuid: str | None = None
    # The name in Placement, which may be spelt differently from the agent's.
    root_name: str | None = None
    records: Mapping[str, WrittenProvider] = dataclasses.field(
        default_factory=dict
    )
    # The hypervisor's names before a rename. Ports may still be bound to them.
    former_names: Sequence[str] = ()

    def under(self, root: Provider | None) -> 'WrittenTree':
        uuid, name = (root.uuid, root.name) if root else (None, None)
        return dataclasses.replace(self, root_uuid=uuid, root_name=name)


@dataclasses.dataclass(frozen=True)
class LastWritten:
    # By hypervisor name, as the agent reports it.
    trees: Mapping[str, WrittenTree] = dataclasses.field(default_factory=dict)

    def providers(self) -> Iterator[tuple[str, ProviderKey, WrittenProvider]]:
        for hypervisor, tree in self.trees.items():
            for uuid, record in tree.records.items():
                yield uuid, ProviderKey(hypervisor, record.device), record

    def tree(self, hypervisor: str) -> WrittenTree:
        return self.trees.get(hypervisor, WrittenTree())

    def lacks_root(self, hypervisor: str) -> bool:
        """Tell whether a sync failed to find the hypervisor in Placement."""
        return hypervisor in self.trees and not self.tree(hypervisor).root_uuid

    def with_tree(self, hypervisor: str, tree: WrittenTree) -> 'LastWritten':
        return LastWritten({**self.trees, hypervisor: tree})

    def with_provider(
        self, hypervisor: str, uuid: str, record: WrittenProvider
    ) -> 'LastWritten':
        tree = self.tree(hypervisor)
        providers = {**tree.records, uuid: record}
        return self.with_tree(
            hypervisor, dataclasses.replace(tree, records=providers)
        )

    def invalidate_provider(self, hypervisor: str, uuid: str) -> 'LastWritten':
        if record := self.tree(hypervisor).records.get(uuid):
            return self.with_provider(hypervisor, uuid, record.invalidate())
        return self

    def invalidate(self) -> 'LastWritten':
        """Drop all generations and roots, so that everything is read again.

        The result is stored, so a provider that a failed attempt did not reach
        is still read by the next attempt.
        """
        trees = {}
        for hypervisor, tree in self.trees.items():
            records = {k: v.invalidate() for k, v in tree.records.items()}
            trees[hypervisor] = WrittenTree(
                None, None, records, tree.former_names
            )
        return LastWritten(trees)

    def dump(self) -> str:
        return stored.dump(self.trees)

    @classmethod
    def load(cls, text: str | None) -> 'LastWritten':
        """Parse the output of ``dump``. A damaged tree loads as empty."""
        trees = {}
        for name, tree in (stored.load(dict, text) or {}).items():
            try:
                trees[name] = stored.convert(WrittenTree, tree)
            except TypeError:
                trees[name] = WrittenTree()
        return cls(trees)
