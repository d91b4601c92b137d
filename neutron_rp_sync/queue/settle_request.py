"""What a server's settle was asked to do. Requests are stored as JSON."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.model.amounts import Amounts


@dataclasses.dataclass(frozen=True)
class Side:
    """A server's ports on one hypervisor, as an update found them.

    A server has a second side while its resize waits for confirmation.
    """

    # The UUID of Nova's provider.
    root: str
    project_id: str
    # By port, and then by kind of request group: the provider to allocate on.
    homes: Mapping[str, Mapping[str, str]]
    # For each of those providers, what the server held there beyond its
    # ports. That may be its flavor's, so the settle leaves it allocated.
    kept: Mapping[str, Amounts]


@dataclasses.dataclass(frozen=True)
class SettleRequest:
    # A SettleCause, for the history.
    cause: str
    # The providers to reserve on, for guarantees that were not claimed.
    reserve_on: Sequence[str] = ()
    # An update's request: make the allocation follow the ports on these sides.
    sides: Sequence[Side] = ()
    # The server's ports at that update. If they have changed since, Nova has
    # changed the allocation too, and ``kept`` no longer accounts for it.
    ports: Sequence[str] = ()
    # Nova has yet to be told that the ports' profiles have changed.
    notifies: bool = False
    # Any other request: add what the server's findings show it to lack.
    mends: bool = False
    # The digests of the findings for which it may also free, or move.
    may_free: Sequence[str] = ()
    user_id: str | None = None
    request_id: str | None = None

    def after(self, older: 'SettleRequest') -> 'SettleRequest':
        """Merge this request with an older one that is still waiting.

        The older ``kept`` wins. It was measured before any claim or change
        that is not settled yet, which the newer would take for a surplus.
        """
        if older.sides and not self.sides:
            return dataclasses.replace(
                older, reserve_on=_union(self.reserve_on, older.reserve_on)
            )
        sides = {(side.root, side.project_id): side for side in self.sides}
        for old in older.sides if older.ports == self.ports else ():
            new = sides.get((old.root, old.project_id), old)
            homes = {
                port: {**old.homes.get(port, {}), **new.homes.get(port, {})}
                for port in {*old.homes, *new.homes}
            }
            sides[old.root, old.project_id] = dataclasses.replace(
                new, homes=homes, kept={**new.kept, **old.kept}
            )
        return dataclasses.replace(
            self,
            reserve_on=_union(self.reserve_on, older.reserve_on),
            sides=list(sides.values()),
            notifies=self.notifies or older.notifies,
            mends=self.mends or older.mends,
        )


def _union(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return sorted({*first, *second})


class Backlog(NamedTuple):
    servers: int = 0
    # Of the row that has waited longest.
    seconds: float = 0
    oldest: str | None = None
    reason: str | None = None
