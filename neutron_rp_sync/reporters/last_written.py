"""What an agent's syncs know of Placement, so as not to read it again."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.model import stored
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Provider


class WrittenProvider(NamedTuple):
    """A provider as our last unbroken chain of reads and writes left it.

    It is stored as a list, so a new field goes last and has a default.
    """

    device: str | None
    name: str
    parent: str | None
    # None if the provider must be read before it is believed.
    generation: int | None
    # Of the Wanted that it was found, or made, to match.
    digest: str
    # It must exist, under this name and parent.
    offered: bool
    # Whether the agent gave it capacity; None if that was left to a peer.
    has_capacity: bool | None
    # The capacity_in_use message.
    in_use: str | None
    # The ClosedReason that it was written with.
    closed: str | None = None
    # By class, the capacity that is held back for ports with no allocation.
    reserved: Mapping[str, int] = {}
    # The report's own ``reserved``, of each class in which we raised it.
    own_reserved: Mapping[str, int] = {}
    # It is to take no port, and would take one if a server left.
    watched: bool = False
    # The vnic traits that SR-IOV served on its physnet.
    left_to_nics: Sequence[str] = []
    # It keeps old totals. Only a sync can read them, so the audit cannot
    # tell whether its reservation is right.
    frozen: bool = False

    @property
    def is_settled(self) -> bool:
        """Whether it stays right for as long as its generation stays."""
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
    """One hypervisor: Nova's provider, and ours under it by UUID."""

    root_uuid: str | None = None
    # As Placement spells it, which may not be as the agent does.
    root_name: str | None = None
    records: Mapping[str, WrittenProvider] = dataclasses.field(
        default_factory=dict
    )
    # What the hypervisor was called before. Ports may still be bound to that.
    former_names: Sequence[str] = ()

    def under(self, root: Provider | None) -> 'WrittenTree':
        uuid, name = (root.uuid, root.name) if root else (None, None)
        return dataclasses.replace(self, root_uuid=uuid, root_name=name)


@dataclasses.dataclass(frozen=True)
class LastWritten:
    # By hypervisor, as the agent spells it.
    trees: Mapping[str, WrittenTree] = dataclasses.field(default_factory=dict)

    def providers(self) -> Iterator[tuple[str, ProviderKey, WrittenProvider]]:
        for hypervisor, tree in self.trees.items():
            for uuid, record in tree.records.items():
                yield uuid, ProviderKey(hypervisor, record.device), record

    def tree(self, hypervisor: str) -> WrittenTree:
        return self.trees.get(hypervisor, WrittenTree())

    def lacks_root(self, hypervisor: str) -> bool:
        """Tell whether a sync has looked for Nova's provider in vain."""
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
        """Have every provider read again, however many attempts it takes."""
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
        """Read what ``dump`` made. A damaged tree keeps only its name."""
        trees = {}
        for name, tree in (stored.load(dict, text) or {}).items():
            try:
                trees[name] = stored.convert(WrittenTree, tree)
            except TypeError:
                trees[name] = WrittenTree()
        return cls(trees)
