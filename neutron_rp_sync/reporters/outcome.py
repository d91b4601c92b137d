"""The result of a sync attempt: input to the stored state, log and history."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from neutron_rp_sync.codes import Action
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.last_written import LastWritten


class Write(NamedTuple):
    """One write to Placement, as a dry run and the history show it."""

    action: Action
    uuid: str
    name: str
    key: ProviderKey
    before: Any
    after: Any
    # The reason for the write, if the report does not explain it.
    message: str | None = None


@dataclasses.dataclass(frozen=True)
class Outcome:
    # The digest of the report. None if the agent has stopped sending one.
    digest: str | None
    last_written: LastWritten
    writes: Sequence[Write] = ()
    errors: Sequence[problems.Problem] = ()
    warnings: Sequence[problems.Problem] = ()
    # The plan had writes, whether or not they succeeded.
    saw_difference: bool = False
    # Another writer changed Placement meanwhile. Reading again may succeed.
    conflict: bool = False
    # The exception that ended the attempt: an outage, a bug or a lost lease.
    stopped_by: Exception | None = None

    @property
    def error(self) -> problems.Problem | None:
        return problems.summarize(self.errors)

    def after(self, earlier: 'Outcome') -> 'Outcome':
        """Return this outcome plus the writes made before a conflict retry."""
        return dataclasses.replace(
            self,
            writes=[*earlier.writes, *self.writes],
            saw_difference=earlier.saw_difference or self.saw_difference,
        )
