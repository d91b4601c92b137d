"""Give a network its trait with its second physnet, and take it away again.

The syncs write the traits. This task follows the networks' segments, asks for
those syncs, and lets ports ask for a trait once the providers have it.
"""

import dataclasses
from collections.abc import Collection

from oslo_log import log

from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees import physnets, segments
from neutron_rp_sync.guarantees.segments import TraitRow
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import NETWORK_PREFIX, owns_class
from neutron_rp_sync.periodic import schedule
from neutron_rp_sync.providers.directory import Directory
from neutron_rp_sync.queue import orphans
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue

LOG = log.getLogger(__name__)

# Seconds between passes, for the whole deployment.
INTERVAL = 5
# To check the providers costs as much as an audit. So the longer a trait has
# been pending, the more rarely they are checked, down to once in this time.
_LONGEST_PAUSE = 300


@dataclasses.dataclass(frozen=True)
class NetworkFollower:
    directory: Directory
    queue: Queue

    def run_if_due(self) -> None:
        if not schedule.claim(schedule.NETWORKS, INTERVAL):
            return
        rows, changed = _follow_segments()
        pending = {k: row for k, row in rows.items() if row.pending_ms}
        if not pending:
            return
        newest = max(row.pending_ms for row in pending.values())
        pause = min((engine.read_clock() - newest) // 10_000, _LONGEST_PAUSE)
        if pause <= INTERVAL or schedule.claim(schedule.NETWORK_CHECK, pause):
            try:
                self._check(pending, {*map(physnets.name_trait, changed)})
            except problems.SyncError as error:
                LOG.warning("Cannot check the networks' traits: %s", error)

    def _check(
        self, pending: dict[str, TraitRow], changed: Collection[str]
    ) -> None:
        """Sync the providers that lag, and finish the rows that they agree on.

        :param changed: the traits whose segments have changed just now.
        """
        networks, listing = segments.read_traits(), self.directory.of_cloud()
        lagging = set[str]()
        for view in map(listing.summarize, listing.views.values()):
            stored, placed = view.summary.traits, frozenset[str]()
            if not view.is_nic and any(
                map(owns_class, view.summary.resources)
            ):
                reached = view.owner.networks if view.owner else frozenset()
                placed = networks.place(stored, reached)
            others = {
                t for t in stored - placed if t.startswith(NETWORK_PREFIX)
            }
            # A port may need a trait where it is not placed, so only one that
            # no network has any more is wrong for sure.
            wrong = (placed - stored) | (others - networks.segments.keys())
            lagging |= wrong
            if wrong or others.intersection(changed):
                self._recheck(view)
        placement = self.directory.placement
        defined = set(placement.list_traits(NETWORK_PREFIX))
        # Nova fails on a trait that is not defined, even if no host has it.
        for trait in networks.segments.keys() - defined:
            placement.define_trait(trait)
        for trait in defined - networks.segments.keys() - lagging:
            placement.delete_trait(trait)
        for network, row in pending.items():
            if physnets.name_trait(network) not in lagging:
                segments.write_row(network, TraitRow(row.segments, True, 0))

    def _recheck(self, view: ProviderView) -> None:
        # An agent's first sync, and the closing of an orphan, are left to the
        # audit. An operator may have turned it off for a preview.
        if view.is_unattended:
            if not view.summary.has_room:
                orphans.request(self.queue, view.naming, view.key, Cause.DRIFT)
        elif view.owner and view.owner.sync.report_digest:
            self.queue.request(view.owner.key, Cause.HIDDEN_CHANGE)


def _follow_segments() -> tuple[dict[str, TraitRow], list[str]]:
    """Store each change of segments. Return all rows, and the changed IDs."""
    rows, changed = segments.read_rows(), []
    spanning = segments.read_spanning()
    for network in sorted({*rows, *spanning}):
        traits = spanning[network].list_traits() if network in spanning else []
        old = rows.get(network)
        if old is None or old.segments != traits:
            # A third physnet must not send the ports back to the first.
            is_ready = bool(traits and old and old.segments and old.is_ready)
            rows[network] = TraitRow(traits, is_ready, engine.read_clock())
            segments.write_row(network, rows[network])
            changed.append(network)
    return rows, changed
