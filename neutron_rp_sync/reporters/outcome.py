"""What came of an attempt. The state, logs and history are made from it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from neutron_rp_sync.codes import Action
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.last_written import LastWritten


class Write(NamedTuple):
    """One request to Placement, as a plan and the history show it."""

    action: Action
    uuid: str
    name: str
    key: ProviderKey
    before: Any
    after: Any
    # Why, if the report alone does not say.
    message: str | None = None


@dataclasses.dataclass(frozen=True)
class Outcome:
    # Of the report; None if the agent has stopped sending one.
    digest: str | None
    last_written: LastWritten
    writes: Sequence[Write] = ()
    errors: Sequence[problems.Problem] = ()
    warnings: Sequence[problems.Problem] = ()
    # Placement was not as reported, whether or not that could be mended.
    saw_difference: bool = False
    # Placement changed under the attempt, so another round may succeed.
    conflict: bool = False
    # The outage, the bug or the lost lease that ended it early.
    stopped_by: Exception | None = None

    @property
    def error(self) -> problems.Problem | None:
        return problems.summarize(self.errors)

    def after(self, earlier: 'Outcome') -> 'Outcome':
        """Add what an earlier round of the same attempt has done."""
        return dataclasses.replace(
            self,
            writes=[*earlier.writes, *self.writes],
            saw_difference=earlier.saw_difference or self.saw_difference,
        )
