"""The results that periodic tasks store, as JSON, for the health check."""

import dataclasses
from collections.abc import Mapping, Sequence


@dataclasses.dataclass(frozen=True)
class DriftResult:
    # The duration of the whole audit, not only of the drift stage.
    seconds: float
    # How many agents differed from Placement, and how many more were queued to
    # be read again because they might differ.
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
    # By class, how far the ports' guarantees exceed the provider's capacity.
    excess: Mapping[str, int]
    # The servers (``device_id``) to move in order to end the excess.
    servers: Sequence[str]


@dataclasses.dataclass(frozen=True)
class CapacityResult:
    sums: Sequence[CapacitySum]
    # How many orphans (providers that no agent reports) have free capacity, on
    # hypervisors that had such an orphan in the previous audit too.
    orphans: int
    orphan_hosts: Sequence[str]
    # For each trait that several physnets share, those physnets.
    collisions: Mapping[str, Sequence[str]]
    # The hypervisors with an orphan that had free capacity in this audit.
    seen_orphan_hosts: Sequence[str] = ()
    # By class, what is held back for ports that have no allocation.
    reserved: Mapping[str, int] = dataclasses.field(default_factory=dict)
    oversold: Sequence[Oversold] = ()


@dataclasses.dataclass(frozen=True)
class AllocationResult:
    # By kind of finding, how many differences two audits in a row have seen.
    counts: Mapping[str, int]
    confirmed_missing: int
    # A digest of each difference in this audit, for the next audit to match.
    seen: Sequence[str]
    # By digest, the result of checking a repeated difference with Nova. The
    # oldest result comes first.
    verdicts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # While the brake holds, how many servers would lose an allocation.
    braked: int = 0
    # The ports that are ``unmet`` and ``abandoned``, under those names.
    ports: Mapping[str, Sequence[str]] = dataclasses.field(
        default_factory=dict
    )


@dataclasses.dataclass(frozen=True)
class SignOfLife:
    host: str


@dataclasses.dataclass(frozen=True)
class WatcherResult:
    # Why OVN's database cannot be read.
    error: str | None
    # Tells the watchers of several periodic workers apart.
    watcher: str | None = None


@dataclasses.dataclass(frozen=True)
class ProbeResult:
    # Whether Placement moves an allocation off an over-reserved provider.
    lets_servers_leave: bool
