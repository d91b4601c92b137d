"""A change of one port's guarantee: lease, ask Nova, claim, check, settle."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import tenacity
from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from oslo_db import exception as db_exc
from oslo_log import log

from neutron_rp_sync.admission import refusals
from neutron_rp_sync.admission.quota import PortQuota
from neutron_rp_sync.admission.review import Review, queue_key
from neutron_rp_sync.allocations import shares
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.allocations.writer import Rewrite, Writer
from neutron_rp_sync.codes import SettleCause
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.amounts import excess, total
from neutron_rp_sync.model.consumers import Allocation, Consumer, ConsumerType
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.refusals import DoesNotFit
from neutron_rp_sync.queue import servers
from neutron_rp_sync.queue.servers import Waiting
from neutron_rp_sync.queue.settle_request import SettleRequest

LOG = log.getLogger(__name__)

# A port as Neutron's API shows it.
Shown = Mapping[str, Any]


def may_change(old: Shown, new: Shown) -> bool:
    """Tell, with no query, whether an update may change a guarantee.

    One that changes the host is Nova at work, and is never refused here. ML2
    leaves a distributed router's port with no host, whatever was asked.
    """
    host = portbindings.HOST_ID
    return (
        (old.get(host) or '') == (new.get(host) or '')
        and new['device_owner'] != constants.DEVICE_OWNER_DVR_INTERFACE
        and port_db.describe_policy(old) != port_db.describe_policy(new)
    )


@dataclasses.dataclass
class PortUpdate:
    """One request. After a conflict, Neutron runs both of its steps again."""

    settler: Settler
    context: Any
    _held: Waiting | None = None
    _review: Review | None = None
    _claimed: frozenset[str] = frozenset()
    # The port as it was when the claim was made.
    _old: Shown | None = None

    @functools.cached_property
    def quota(self) -> PortQuota:
        return PortQuota(self.context)

    def prepare(self, old: Shown, new: Shown) -> None:
        """Do all that needs Nova or Placement, before the transaction."""
        earlier, self._review, self._old = self._review, None, old
        after = port_db.as_if(new)
        if not (after and (after.groups or old.get('resource_request'))):
            return
        before = port_db.as_if(old) or after
        if not (before.groups or after.groups or before.providers):
            return
        if after.groups and after.host:
            self.quota.check_early(old, new)
        empty = SettleRequest(SettleCause.PORT_UPDATE)
        row = Waiting(queue_key(before), before.host, empty)
        # Without the lease, another update's settle would wipe the claim.
        self._held = self._held or self.settler.hold(row)
        if self._held is None:
            cause = 'another port of its server is being updated'
            raise refusals.GuaranteeServerBusy(cause=cause)
        allocation, server = self._wait_for_rest(before)
        if not before.host:
            return
        finder = self.settler.finder
        review = Review(finder, self.context, [before], {after.id: after})
        if earlier:  # A second reading would count our own claim as taken.
            review.allocations = earlier.allocations
        with contextlib.suppress(problems.SyncError):
            review.read_allocations(review.gaining)
        try:
            self._claim(review, self._held, allocation, server)
        except DoesNotFit as refusal:
            LOG.info('Refused a guarantee for %s: %s', before.id, refusal)
            cause = 'its host has too little capacity left'
            raise refusals.GuaranteeRefused(cause=cause) from None
        except problems.Stale:
            cause = 'the allocation of its server has just changed'
            raise refusals.GuaranteeServerBusy(cause=cause) from None
        except problems.SyncError as failure:
            raise refusals.unverified('Placement', failure) from None
        self._review = review

    def commit(self, old: Shown, new: dict[str, Any]) -> None:
        """Check the ledger and write the profile, in the transaction."""
        review, held = self._review, self._held
        if not (
            review
            or old.get('resource_request')
            or new.get('resource_request')
        ):
            return
        port = port_db.of_id(new['id'])
        expected = review.after[new['id']] if review else None
        if held and not servers.is_held(held, self.settler.lease_time):
            # Another worker has settled the server, and undone the claim.
            self._held = None
            raise db_exc.RetryRequest(RuntimeError('The lease was lost'))
        if (
            self._old is None
            or may_change(self._old, old)
            or (expected and not _is_as_expected(port, expected))
        ):
            raise db_exc.RetryRequest(RuntimeError('The port has changed'))
        if review and held and port:
            review.admit(self._claimed)
            sides = {held.id: held.request.sides}
            for _, profile in review.write_profiles(
                [port], sides, False, self._claimed
            ):
                new[portbindings.PROFILE] = profile

    def finish(self) -> None:
        """Settle before the reply, which undoes a failed update's claim."""
        if self._held:
            self.settler.settle([self._held])

    def _wait_for_rest(self, port: Port) -> tuple[Allocation, Consumer]:
        # Nova shows a server ACTIVE a moment before its action has ended, and
        # a client may not try again.
        allocation, server = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda found: bool(found[1].busy)),
            stop=tenacity.stop_after_attempt(8) | tenacity.stop_after_delay(4),
            wait=tenacity.wait_fixed(0.5),
            retry_error_callback=lambda state: (
                state.outcome and state.outcome.result()
            ),
        )(self._look, port)
        if server.busy:
            raise refusals.GuaranteeServerBusy(
                cause=f'its server {server.busy}'
            )
        return allocation, server

    def _look(self, port: Port) -> tuple[Allocation, Consumer]:
        finder, uuid = self.settler.finder, port.consumer
        allocation, failure = Allocation({}), None
        try:
            allocation = finder.allocations.of_consumer(uuid)
        except problems.SyncError as error:
            if port.providers:
                raise refusals.unverified('Placement', error) from None
            failure = error
        if allocation.resources and allocation.project_id != port.project_id:
            # A member has given its port the ID of a stranger's server.
            return Allocation({}), Consumer(ConsumerType.OTHER)
        server = Consumer(ConsumerType.OTHER)
        if allocation.resources or port.is_computes:
            inquiry = Inquiry(finder.nova, self.context.global_id)
            server = inquiry.glance([uuid], port.host)[uuid]
        if server.error:
            raise refusals.unverified('Nova', server.error)
        if failure and server.kind is ConsumerType.SERVER:
            raise refusals.unverified('Placement', failure)
        return allocation, server

    def _claim(
        self, review: Review, held: Waiting, seen: Allocation, server: Consumer
    ) -> None:
        """Store the request, and allocate the larger of old and new."""
        ports = review.read_servers() if seen.resources else {}
        own = ports.get(held.id, [])
        sides = {held.id: list(review.list_sides(own, seen.resources))}
        (row,) = review.make_rows(SettleCause.PORT_UPDATE, sides, ports)
        side = shares.find_side(row.request.after(held.request), seen)
        wanted, lacking = {}, {}
        if side:
            adds = server.kind is ConsumerType.SERVER
            new = [review.after.get(port.id, port) for port in own]
            had = shares.find_wanted(side, own, seen, adds)
            for uuid, has in shares.find_wanted(side, new, seen, adds).items():
                if excess(has, had[uuid]):
                    now = seen.of_ours(uuid)
                    wanted[uuid] = total([now, excess(has, now)])
                    lacking[uuid] = excess(had[uuid], now)
        self._claimed = frozenset(wanted)
        review.check(self._claimed)
        # Neutron tells Nova of a port's own update by itself.
        request = dataclasses.replace(
            row.request,
            reserve_on=sorted({*row.request.reserve_on} - self._claimed),
            notifies=False,
        )
        self._held = servers.amend(held, request)
        if side:
            Writer(self.settler.finder.allocations, review.views).write(
                side.root, [Rewrite(held.id, seen, wanted, request, lacking)]
            )


def _is_as_expected(port: Port | None, expected: Port) -> bool:
    return port is not None and (
        (port.host, port.amounts) == (expected.host, expected.amounts)
    )
