"""Agents of one type that share a hypervisor.

Capacity goes only when none of them reports it. Where they disagree, the one
that started last wins.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from neutron_rp_sync.model.naming import Position
from neutron_rp_sync.model.reporter import Reporter


@dataclasses.dataclass(frozen=True)
class Peers:
    """The other agents under one hypervisor, as one agent sees them."""

    reporter: Reporter
    hypervisor: str
    # In the order in which they started.
    others: Sequence[Reporter]

    def find_rival(self, position: Position) -> Reporter | None:
        return _find_rival(self.reporter, position, self.others)

    def keep(self, position: Position) -> bool:
        """Tell whether the capacity of a provider is another agent's."""
        # Two agents that both move it must not each leave it to the other.
        was_ours = position in self.reporter.last_offered
        return any(
            peer.capacity_at(position)
            or peer.holds(position)
            or (peer.is_moving(position) and not was_ours)
            for peer in self.others
        )

    def report(self, position: Position) -> bool:
        return any(peer.reports(position) for peer in self.others)

    def find_outdated(self, written: Collection[Position]) -> list[Reporter]:
        """Find those whose last sync no longer holds, after this agent's.

        To ask them all would cost the square of their number.
        """
        everyone = sorted(
            [self.reporter, *self.others], key=lambda each: each.start_order
        )
        return [
            peer
            for peer in self.others
            if any(position in written for position in self._relied_on(peer))
            or any(
                (_find_rival(peer, position, everyone) is None)
                != (position in peer.last_offered)
                for position in self._offered_by(peer)
            )
        ]

    def _relied_on(self, peer: Reporter) -> Iterator[Position]:
        for _, position, cached in peer.cache.providers():
            if cached.has_capacity is not None:
                yield position
        if peer.sync.leased:  # What it is reading is not in its cache yet.
            yield from self._offered_by(peer)

    def _offered_by(self, peer: Reporter) -> Iterator[Position]:
        for position in peer.report.offers if peer.report else ():
            if position.hypervisor == self.hypervisor and (
                peer.capacity_at(position)
            ):
                yield position


def _find_rival(
    reporter: Reporter, position: Position, others: Sequence[Reporter]
) -> Reporter | None:
    """Find the agent that started last, if it offers something else."""
    ours = reporter.capacity_at(position)
    for peer in reversed(others):
        if ours is None or peer.start_order <= reporter.start_order:
            break
        if theirs := peer.capacity_at(position):
            same = theirs.inventories == ours.inventories
            return None if same and theirs.traits == ours.traits else peer
        if peer.holds(position) and position in peer.last_offered:
            return peer
    return None
