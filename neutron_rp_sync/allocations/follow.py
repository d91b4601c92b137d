"""Make the allocations of a host's servers follow their changed ports."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from neutron_lib import context
from oslo_log import log

from neutron_rp_sync.allocations import profiles, shares
from neutron_rp_sync.allocations.writer import Rewrite, Writer
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import Allocation, Consumer, ConsumerType
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.refusals import DoesNotFit
from neutron_rp_sync.queue.servers import Waiting

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Follower:
    """One attempt for some rows of one host, whose leases are held."""

    writer: Writer
    inquiry: Inquiry
    # Filled with each server that must be tried again, and why.
    waits_for: dict[str, str]
    # Filled with the servers that are left to the audit.
    left: set[str]

    def run(self, rows: Sequence[Waiting]) -> None:
        held = {row.id: self.writer.client.of_consumer(row.id) for row in rows}
        ports = port_db.of_consumers(held)
        servers = dict.fromkeys(held, Consumer(ConsumerType.SERVER))
        if unsettled := [
            row.id
            for row in rows
            if row.request.notifies
            or not shares.is_exact(row.request, ports[row.id], held[row.id])
        ]:
            servers |= self.inquiry.glance(unsettled, rows[0].host)
            # An attach or a detach that ended just before Nova was asked shows
            # only in the ports.
            ports = port_db.of_consumers(held)
        by_root, names = collections.defaultdict(list), []
        for row in rows:
            server, own = servers[row.id], ports[row.id]
            if not shares.still_holds(row.request, own, held[row.id]):
                self.left.add(row.id)
                continue
            adds = server.kind is ConsumerType.SERVER
            for uuid, seen in self._list_holders(row, server, held[row.id]):
                if side := shares.find_side(row.request, seen):
                    wanted = shares.find_wanted(side, own, seen, adds)
                    rewrite = Rewrite(uuid, seen, wanted, row.request)
                    by_root[side.root].append((row.id, rewrite))
                    if uuid == row.id:
                        names += [
                            (port, shares.list_named(side, port, wanted))
                            for port in own
                            if port.id in side.homes
                        ]
        for root, rewrites in by_root.items():
            self._write(root, rewrites)
        renamed = self._name_providers(names)
        self.inquiry.report_changed(
            (row.id, port.id)
            for row in rows
            if servers[row.id].kind is ConsumerType.SERVER
            for port in ports[row.id]
            if row.request.notifies or port.id in renamed
        )

    def _list_holders(
        self, row: Waiting, server: Consumer, held: Allocation
    ) -> list[tuple[str, Allocation]]:
        """List the consumers whose allocation may be written now."""
        holders, move = [], server.migration
        if move:
            # The migration holds the source's allocation. Nova can revert only
            # if that equals the ports, whose guarantee has changed since.
            seen = self.writer.client.of_consumer(move.uuid)
            holders.append((move.uuid, seen))
        if server.error:
            self.waits_for[row.id] = server.error
        elif server.busy and not (move and move.awaits_confirmation):
            self.waits_for[row.id] = f'The server {server.busy}.'
        else:
            holders.append((row.id, held))
        return holders

    def _write(
        self, root: str, rewrites: Sequence[tuple[str, Rewrite]]
    ) -> None:
        try:
            self.writer.write(root, [rewrite for _, rewrite in rewrites])
        except (problems.Stale, DoesNotFit) as refusal:
            server = rewrites[0][0]
            if len(rewrites) > 1:  # One server must not hold up the others.
                for each in rewrites:
                    self._write(root, [each])
            elif isinstance(refusal, problems.Stale):
                self.waits_for[server] = str(refusal)
            else:
                LOG.warning('Cannot allocate for %s: %s', server, refusal)
                self.left.add(server)

    def _name_providers(
        self, names: Sequence[tuple[Port, Mapping[str, str]]]
    ) -> set[str]:
        """Write the profiles of the settled servers. Return their ports."""
        unsettled = self.left.union(self.waits_for)
        new = profiles.rewrite(
            context.get_admin_context(),
            (each for each in names if each[0].consumer not in unsettled),
        )
        for port in profiles.write(new, revises=True) if new else ():
            self.waits_for[port.consumer] = f'The port {port.id} has changed.'
        return {port.id for port, _ in new}
