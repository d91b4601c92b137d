"""What an agent's syncs remember of Placement, so as not to read it again."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from neutron_rp_sync.model.providers import Provider


class Record(NamedTuple):
    """A provider as our last unbroken chain of reads and writes left it."""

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
    # The capacity_in_use message. Removing an allocation does not move the
    # generation, so while this is set the generation proves too little.
    in_use: str | None

    def stands_as(self, provider: Provider) -> bool:
        return self.name == provider.name and self.parent == provider.parent

    def unmoved(self, provider: Provider) -> bool:
        return (
            self.stands_as(provider) and self.generation == provider.generation
        )


@dataclasses.dataclass
class Branch:
    """One hypervisor: Nova's provider, and ours under it by UUID."""

    root_uuid: str | None = None
    # As Placement spells it, which may not be as the agent does.
    root_name: str | None = None
    records: dict[str, Record] = dataclasses.field(default_factory=dict)

    def distrust(self, uuid: str) -> None:
        if uuid in self.records:
            self.records[uuid] = self.records[uuid]._replace(generation=None)


# By hypervisor, as the agent spells it.
Memory = dict[str, Branch]


def distrust(memory: Memory) -> None:
    """Owe every provider a comparison, until it has had one."""
    for branch in memory.values():
        branch.root_uuid = branch.root_name = None
        for uuid in branch.records:
            branch.distrust(uuid)


def dump(memory: Memory) -> dict[str, Any]:
    """Give the stored form. A record is a list, in the order of its fields."""
    return {hypervisor: vars(branch) for hypervisor, branch in memory.items()}


def load(stored: Mapping[str, Any] | None) -> Memory:
    return {
        hypervisor: Branch(
            branch['root_uuid'],
            branch['root_name'],
            {uuid: Record(*row) for uuid, row in branch['records'].items()},
        )
        for hypervisor, branch in (stored or {}).items()
    }
