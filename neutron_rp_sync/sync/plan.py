"""What a sync means to do. A dry run shows it, and a sync applies it."""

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
    # Of the report; None if the agent has stopped sending one.
    digest: str | None
    # As the reads have left it.
    last_written: LastWritten
    # One for each provider that was read, even if it is right already.
    steps: Sequence[Step] = ()
    # The providers of ours that Placement has.
    present: Mapping[ProviderKey, Provider] = dataclasses.field(
        default_factory=dict
    )
    # Hypervisors to forget, once nothing is left under them.
    vacated: frozenset[str] = frozenset()
    disabled: frozenset[str] = frozenset()
    # The hypervisors under which the reads have met another reporter.
    shared: frozenset[str] = frozenset()
    errors: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()
    # Placement changed under the reads.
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
