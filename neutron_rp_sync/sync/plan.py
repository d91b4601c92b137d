"""The writes that a sync will make. A dry run shows them and stops."""

import dataclasses
from collections.abc import Mapping, Sequence

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.problems import Problem
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.reporters.outcome import Write
from neutron_rp_sync.sync.steps import Step


@dataclasses.dataclass(frozen=True)
class Plan:
    # The digest of the report. None if the agent has stopped sending one.
    digest: str | None
    # The records, updated by the reads but not yet by the writes.
    last_written: LastWritten
    # A step for each provider that was read, even if it needs no write.
    steps: Sequence[Step] = ()
    # The providers of ours that Placement has.
    present: Mapping[ProviderKey, Provider] = dataclasses.field(
        default_factory=dict
    )
    # Hypervisors where the agent reports no capacity any more. They are
    # dropped from ``last_written`` once their old capacity is gone.
    vacated: frozenset[str] = frozenset()
    disabled: frozenset[str] = frozenset()
    # The hypervisors that another agent of the same driver also uses.
    shared: frozenset[str] = frozenset()
    errors: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()
    # Another writer changed Placement during the reads.
    conflict: bool = False
    # The outage, or the bug, that ended the reads early.
    stopped_by: Exception | None = None

    @property
    def writes(self) -> list[Write]:
        return [
            step.describe(change)
            for step in self.steps
            for change in step.changes
        ]
