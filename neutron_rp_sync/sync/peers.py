"""Agents of one type that share a hypervisor.

Capacity goes only when none of them reports it. Where they disagree, one that
is open wins, and then the one that started last.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.reporter import Reporter


@dataclasses.dataclass(frozen=True)
class Peers:
    """The other agents under one hypervisor, as one agent sees them."""

    reporter: Reporter
    hypervisor: str
    # In the order in which they started.
    others: Sequence[Reporter]

    def find_rival(self, key: ProviderKey) -> Reporter | None:
        return _find_rival(self.reporter, key, self.others)

    def keep(self, key: ProviderKey) -> bool:
        """Tell whether the capacity of a provider is another agent's."""
        # Two agents that both move it must not each leave it to the other.
        was_ours = key in self.reporter.last_offered
        return any(
            peer.capacity_at(key)
            or peer.freezes(key)
            or (peer.is_moving(key) and not was_ours)
            for peer in self.others
        )

    def only_open(self) -> 'Peers':
        others = [p for p in self.others if p.report and not p.closed]
        return dataclasses.replace(self, others=others)

    def report(self, key: ProviderKey) -> bool:
        return any(peer.reports(key) for peer in self.others)

    def find_outdated(
        self, written: Collection[ProviderKey]
    ) -> list[Reporter]:
        """Find those whose last sync no longer holds, after this agent's.

        To ask them all would cost the square of their number.
        """
        everyone = sorted(
            [self.reporter, *self.others], key=lambda each: each.start_order
        )
        return [
            peer
            for peer in self.others
            if any(key in written for key in self._relied_on(peer))
            or any(
                (_find_rival(peer, key, everyone) is None)
                != (key in peer.last_offered)
                for key in self._offered_by(peer)
            )
        ]

    def _relied_on(self, peer: Reporter) -> Iterator[ProviderKey]:
        for _, key, record in peer.last_written.providers():
            if record.has_capacity is not None:
                yield key
        if peer.sync.leased:  # What it is reading is in no record yet.
            yield from self._offered_by(peer)

    def _offered_by(self, peer: Reporter) -> Iterator[ProviderKey]:
        for key in peer.report.offers if peer.report else ():
            if key.hypervisor == self.hypervisor and peer.capacity_at(key):
                yield key


def _find_rival(
    reporter: Reporter, key: ProviderKey, others: Sequence[Reporter]
) -> Reporter | None:
    """Find the agent that decides, if it offers something else."""
    ours = reporter.capacity_at(key)
    for peer in reversed(others):
        if ours is None or peer.start_order <= reporter.start_order:
            break
        if theirs := peer.capacity_at(key):
            same = (
                theirs.inventories == ours.inventories
                and theirs.traits == ours.traits
                and bool(peer.closed) == bool(reporter.closed)
            )
            return None if same else peer
        if peer.freezes(key) and key in peer.last_offered:
            return peer
    return None
