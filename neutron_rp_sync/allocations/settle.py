"""Settle servers: make each one's allocation equal to its ports.

An allocation is written only under the server's lease: here, and when a port's
update claims its room. The audit and an operator only ask for a settle.
"""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

import tenacity
from oslo_context import context
from oslo_log import log

from neutron_rp_sync.allocations import mend, repair_plan
from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.follow import Follower
from neutron_rp_sync.allocations.mend import Mender, RepairOutcome
from neutron_rp_sync.allocations.writer import Writer
from neutron_rp_sync.codes import SettleCause
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.nova.client import NovaError
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.queue import servers
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.queue.servers import Waiting
from neutron_rp_sync.queue.settle_request import SettleRequest
from neutron_rp_sync.reporters.sync_state import WorkItem

LOG = log.getLogger(__name__)

# How many servers of a host share one attempt, and one write.
_BATCH = 25


@dataclasses.dataclass(frozen=True)
class Settler:
    finder: Finder
    queue: Queue
    lease_time: int

    def run(self, host: str) -> list[WorkItem]:
        """Settle a batch of a host's servers. The queue's workers call it."""
        context.RequestContext(overwrite=True)  # A request id of its own.
        rows = servers.claim(self.lease_time, host, most=_BATCH)
        self.settle(rows)
        return [servers.work_on(host)] if len(rows) == _BATCH else []

    def sweep(self) -> None:
        """Take up the rows that are due, or whose process has died."""
        self.start(servers.take_due())

    def start(self, rows: Collection[Waiting]) -> None:
        """Reserve for new rows, and then have the workers settle them."""
        for host in sorted({row.host for row in rows}):
            new = [r for r in rows if r.host == host and not r.attempts]
            if uuids := {u for row in new for u in row.request.reserve_on}:
                self.reserve(host, uuids)
        self.queue.wake(servers.work_on(row.host) for row in rows)

    @tenacity.retry(
        retry=tenacity.retry_if_result(lambda held: held is None),
        stop=tenacity.stop_after_attempt(25),
        wait=tenacity.wait_fixed(0.2),
        retry_error_callback=lambda state: None,
    )
    def hold(self, row: Waiting) -> Waiting | None:
        """Take a server's lease. Return None if another keeps it for long."""
        return servers.hold(row, self.lease_time)

    def settle(self, rows: Sequence[Waiting]) -> None:
        """Make one attempt for leased rows of one host, and release them."""
        if not rows:
            return
        host, waits_for = rows[0].host, dict[str, str]()
        uuids = {u for r in rows for u in r.request.reserve_on}
        try:
            uuids |= self._attempt(rows, waits_for)
        except Exception as error:
            if not isinstance(error, problems.SyncError | NovaError):
                LOG.exception('Cannot settle a server; it stays pending')
            reason = str(error) or type(error).__name__
            waits_for = {row.id: reason for row in rows}
        for row in rows:
            if row.id in waits_for and row.attempts < 2:
                LOG.info(
                    'The settle of %s waits: %s', row.id, waits_for[row.id]
                )
        # Before the rows go, so that a crash cannot lose the reservation.
        if any(r.id not in waits_for or r.attempts < 2 for r in rows):
            self.reserve(host, uuids)
        if servers.release(rows, waits_for):
            self.queue.wake([servers.work_on(host)])

    def _attempt(
        self, rows: Sequence[Waiting], waits_for: dict[str, str]
    ) -> set[str]:
        """Return the providers on which a guarantee may lack allocation."""
        inquiry, left = Inquiry(self.finder.nova, None), set[str]()
        if following := [row for row in rows if row.request.sides]:
            writer = Writer(
                self.finder.allocations, self.list_views(rows[0].host)
            )
            Follower(writer, inquiry, waits_for, left).run(following)
        for row in rows:
            # Renew each lease, which may run out behind the rows before it.
            if (
                row.request.mends
                and not row.request.sides
                and servers.is_held(row, self.lease_time)
                and (reason := self._mend(row, inquiry))
            ):
                waits_for[row.id] = reason
        return {
            uuid
            for row in rows
            if row.id in left or row.id in waits_for
            for side in row.request.sides
            for uuid in side.kept
        }

    def _mend(self, row: Waiting, inquiry: Inquiry) -> str | None:
        """Return why the row must wait, if it must."""
        mender = Mender(self.finder, inquiry)
        case = mender.read(row.id)
        steps = repair_plan.plan(case, may_free=row.request.may_free)
        mender.carry_out(case, steps, row.request, case.fingerprint)
        # The next audit asks again by itself.
        if row.request.cause == SettleCause.AUDIT or inquiry.is_blind:
            return None
        busy = case.consumer.busy
        return f'The server {busy}.' if busy else case.consumer.error

    def repair(
        self, uuid: str, named: bool, seen: str | None, request: SettleRequest
    ) -> RepairOutcome:
        """Mend a consumer for an operator, past the audit's brake.

        :param seen: the fingerprint of a dry run. None makes this the dry run.
        """
        inquiry = Inquiry(self.finder.nova, request.request_id)
        mender = Mender(self.finder, inquiry)
        if seen is None:
            case = mender.read(uuid, named)
            return mend.judge(case, repair_plan.plan(case, named))
        held = self.hold(Waiting(uuid, '', SettleRequest(request.cause)))
        if held is None:
            return RepairOutcome(error='It is being settled. Try again.')
        try:
            case = mender.read(uuid, named)
            steps = repair_plan.plan(case, named)
            outcome = mender.carry_out(case, steps, request, seen)
        finally:
            self.settle([held])
        for host in {step.difference.host for step in steps}:
            self.reserve(host, {str(s.difference.provider_id) for s in steps})
        return outcome

    def list_views(self, host: str) -> dict[str, ProviderView]:
        near = Neighbourhood.around(self.finder.directory.sources, [host])
        return {v.uuid: v for v in near.carriers.on_host(host.casefold())}

    def reserve_for(self, port_id: str) -> None:
        """Reserve for a port that was just bound without an allocation."""
        if port := port_db.of_id(port_id):
            near = Neighbourhood.around(
                self.finder.directory.sources, [port.host]
            )
            carried = near.carriers.carry(port)
            self.reserve(port.host, (each.carrier.uuid for each in carried))

    def reserve(self, host: str, uuids: Iterable[str] = ()) -> None:
        """Have a host's syncs work out these providers' reservations anew.

        A provider that has a reservation is included, since it may no longer
        be needed. So is one whose sync may be writing a reservation just now.
        """
        wanted = set(uuids)
        keys = {
            view.reporter.key
            for view in (self.list_views(host).values() if host else ())
            if view.reporter
            and (
                view.uuid in wanted
                or view.reserved
                or view.reporter.sync.leased
            )
        }
        for key in sorted(keys):
            self.queue.request(key, Cause.HIDDEN_CHANGE)
