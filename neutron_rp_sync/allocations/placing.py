"""Reserve admitted guarantees at once, and place them in the background."""

import collections
import os
from collections.abc import Collection, Mapping, Sequence

import futurist
from neutron_lib.api.definitions import portbindings
from oslo_context import context
from oslo_log import log

from neutron_rp_sync.allocations import pending, repair
from neutron_rp_sync.allocations.pending import Pending
from neutron_rp_sync.allocations.repair import Repairer
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import ConsumerType
from neutron_rp_sync.nova.client import NovaAbsent
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

# Seconds until the next try: for a busy server, and for one that was left.
_SOON, _LATER = 10, 300


class Placer:
    """Allocates pending guarantees, one server at a time.

    Any process may run it: two that meet on a server only waste work.
    """

    def __init__(self, repairer: Repairer, workers: int) -> None:
        self._repairer = repairer
        self._workers = workers
        # By process ID, since threads do not survive Neutron's fork.
        self._executors: dict[int, futurist.ThreadPoolExecutor] = {}

    def start(self, port_ids: Collection[str]) -> None:
        """Reserve for ports that were admitted, and begin to place them."""
        self._reserve(port_ids)
        if os.getpid() not in self._executors:
            executor = futurist.ThreadPoolExecutor(self._workers)
            self._executors[os.getpid()] = executor
        self._executors[os.getpid()].submit(self._run_guarded)

    def run(self) -> None:
        """Try once to place each port that is due."""
        due = pending.list_due()
        # The process that admitted these has died.
        if unreserved := [row.port_id for row in due if not row.is_reserved]:
            self._reserve(unreserved)
            due = pending.list_due()
        if not due:
            return
        ports = {
            port.id: port
            for port in port_db.of_ids([row.port_id for row in due])
            if port.groups
        }
        pending.remove([row for row in due if row.port_id not in ports])
        by_device = collections.defaultdict(list)
        for row in due:
            if port := ports.get(row.port_id):
                by_device[port.device_id].append(row)
        inquiry = Inquiry(self._repairer.finder.nova, None)
        try:
            for rows in by_device.values():
                if claimed := pending.postpone(rows, _SOON):
                    self._attempt(inquiry, claimed, ports)
        except problems.SyncError as error:
            LOG.warning('Cannot place a guarantee yet: %s', error)
        if inquiry.down and not isinstance(inquiry.down, NovaAbsent):
            LOG.warning('Cannot place a guarantee yet: %s', inquiry.down)

    def _run_guarded(self) -> None:
        context.RequestContext(overwrite=True)  # A request id of its own.
        try:
            self.run()
        except Exception:
            LOG.exception('Cannot place a guarantee; it stays pending')

    def _reserve(self, port_ids: Collection[str]) -> None:
        ports = port_db.of_ids(port_ids)
        sources = self._repairer.finder.directory.sources
        hosts = {port.host for port in ports}
        carriers = Neighbourhood.around(sources, hosts).carriers
        repair.reserve(
            self._repairer.queue,
            (each.carrier for port in ports for each in carriers.carry(port)),
        )
        pending.note_reserved(port_ids)

    def _attempt(
        self,
        inquiry: Inquiry,
        rows: Sequence[Pending],
        ports: Mapping[str, Port],
    ) -> None:
        kept = self._place(inquiry, [ports[row.port_id] for row in rows])
        if kept is not None:
            pending.postpone([r for r in rows if r.port_id in kept], _LATER)
            pending.remove([r for r in rows if r.port_id not in kept])

    def _place(
        self, inquiry: Inquiry, ports: Sequence[Port]
    ) -> set[str] | None:
        """Return the ports of one device to try later; None to try all soon.

        The audit finds an unplaced port again. One that names its provider is
        kept, or it would look as if its allocation had been lost.
        """
        if any(p.vif_type == portbindings.VIF_TYPE_UNBOUND for p in ports):
            return None  # ML2 is binding it.
        device = ports[0].device_id
        # It may be busy for long, so spare Placement until it is not.
        consumer = inquiry.about(device, ports[0].host)
        has_nova = not isinstance(inquiry.down, NovaAbsent)
        if consumer.busy or (consumer.error and has_nova):
            return None
        if consumer.kind is not ConsumerType.SERVER:
            return {port.id for port in ports if port.providers}
        outcome = self._repairer.place(device, [port.id for port in ports])
        if outcome.error or outcome.stopped:
            return None
        left = [step for step in outcome.steps if step.reason]
        for step in left:
            LOG.info('Left a guarantee of %s: %s', quote(device), step.reason)
        return {
            port.id
            for step in left
            if step.difference.finding is Finding.MISSING
            for port in step.difference.ports
        }
