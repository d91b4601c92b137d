"""What the periodic tasks leave for the health check. These are stored."""

import dataclasses
from collections.abc import Mapping, Sequence


@dataclasses.dataclass(frozen=True)
class DriftResult:
    # Of the whole audit.
    seconds: float
    # How many agents differed from Placement, and how many more were in doubt.
    differ: int
    reread: int


@dataclasses.dataclass(frozen=True)
class CapacitySum:
    kind: str
    physnet: str | None
    agent_type: str
    resource_class: str
    capacity: int
    used: int
    free: int
    largest_free: int


@dataclasses.dataclass(frozen=True)
class Oversold:
    provider_name: str
    # By class, how much more its ports were promised than it has.
    excess: Mapping[str, int]
    # The device_id of the fewest ports whose move would end that.
    servers: Sequence[str]


@dataclasses.dataclass(frozen=True)
class CapacityResult:
    sums: Sequence[CapacitySum]
    # The orphans that a port could land on, in two audits in a row.
    orphans: int
    orphan_hosts: Sequence[str]
    # By trait, the physnets that make it.
    collisions: Mapping[str, Sequence[str]]
    # The hypervisors that had such an orphan in this audit.
    seen_orphan_hosts: Sequence[str] = ()
    # By class, what is held back for ports that have no allocation.
    reserved: Mapping[str, int] = dataclasses.field(default_factory=dict)
    oversold: Sequence[Oversold] = ()


@dataclasses.dataclass(frozen=True)
class AllocationResult:
    # By finding, what two audits in a row have seen.
    counts: Mapping[str, int]
    confirmed_missing: int
    # A digest of each difference.
    seen: Sequence[str]
    # What Nova said of those that lasted; the oldest answer comes first.
    verdicts: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class SignOfLife:
    host: str


@dataclasses.dataclass(frozen=True)
class WatcherResult:
    # Why OVN's database cannot be read.
    error: str | None
    # Tells the watchers of several periodic workers apart.
    watcher: str | None = None
