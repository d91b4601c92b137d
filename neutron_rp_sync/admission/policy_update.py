"""A change that reaches many ports: a network's policy, or a rule in use.

All of the ports fit, or the change is refused. Nothing is claimed, so Nova and
Placement are asked inside the transaction, as close to its commit as can be.
"""

import collections
import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from oslo_log import log

from neutron_rp_sync.admission import refusals
from neutron_rp_sync.admission.review import Review
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.amounts import Amounts
from neutron_rp_sync.model.consumers import Migration
from neutron_rp_sync.nova.client import NovaError
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.queue import servers
from neutron_rp_sync.queue.servers import Waiting
from neutron_rp_sync.queue.settle_request import Side

LOG = log.getLogger(__name__)

# Up to so many servers are settled before the reply.
_HANDFUL = 5


@dataclasses.dataclass
class PolicyUpdate:
    settler: Settler
    context: Any
    # The ports of a rule's policy, as they were before the rule was written.
    before: Sequence[Port] | None = None
    # What each of them took of the quotas then.
    amounts: Amounts | None = None
    _rows: Sequence[Waiting] = ()

    def commit(
        self, cause: str, before: Sequence[Port], after: Sequence[Port]
    ) -> None:
        """Check the change, write the group IDs, and queue the servers."""
        new = {port.id: port for port in after}
        before = [
            p for p in before if p.groups or p.providers or new[p.id].groups
        ]
        if not before:
            return
        new = {port.id: new[port.id] for port in before}
        review = Review(self.settler.finder, self.context, before, new)
        ports = review.read_servers()
        inquiry = Inquiry(self.settler.finder.nova, self.context.global_id)
        sides: dict[str, list[Side]] = collections.defaultdict(list)
        failure = None
        try:
            sides |= _measure(review, ports)
        except problems.SyncError as error:
            failure = refusals.unverified('Placement', error)
            if any(port.providers for port in before):
                raise failure from None
        review.admit()
        suspects = {p.consumer for p in before if p.is_computes or p.providers}
        try:
            stalled = _list_stalled(inquiry, suspects & ports.keys(), before)
            for server, move in stalled.items():
                sides[server] += self._measure_source(move, ports[server], new)
        except NovaError as error:
            raise refusals.unverified('Nova', error) from None
        except problems.SyncError as error:
            failure = refusals.unverified('Placement', error)
        if failure and suspects and not inquiry.is_blind:
            raise failure
        review.write_profiles(list(new.values()), sides, revises=True)
        self._rows = review.make_rows(cause, sides, ports)
        servers.add(self._rows)

    def refuse_while_building(self, projects: Collection[str]) -> None:
        """Refuse while a new server may be about to bind a changed port.

        Nova has scheduled it for the old guarantee, and until it binds the
        port, only its project links the two.

        :param projects: those that have a changed port with no host.
        """
        finder = self.settler.finder
        inquiry = Inquiry(finder.nova, self.context.global_id)
        # While either service is down, no server is scheduled.
        with contextlib.suppress(NovaError, problems.SyncError):
            for uuid in sorted(inquiry.list_building()) if projects else ():
                if finder.allocations.of_consumer(uuid).project_id in projects:
                    LOG.info('Refused a change of guarantees: %s is new', uuid)
                    cause = 'a server that may have it is being built'
                    raise refusals.GuaranteeServerBusy(cause=cause)

    def _measure_source(
        self, move: Migration, ports: Sequence[Port], new: Mapping[str, Port]
    ) -> list[Side]:
        """Check and describe the host to which a resize may be reverted."""

        def on_source(port: Port) -> Port:
            return port._replace(
                host=move.source,
                device_id=move.uuid,
                former_device_id=None,
                providers=(),
            )

        review = Review(
            self.settler.finder,
            self.context,
            [on_source(port) for port in ports if port.id in new],
            {p.id: on_source(new[p.id]) for p in ports if p.id in new},
        )
        sides = _measure(review, {move.uuid: list(map(on_source, ports))})
        review.admit()
        return sides[move.uuid]

    def finish(self) -> None:
        if len(self._rows) > _HANDFUL:
            self.settler.start(self._rows)
            return
        for row in self._rows:
            self.settler.settle(
                servers.claim(self.settler.lease_time, ids=[row.id])
            )


def _measure(
    review: Review, ports: Mapping[str, Sequence[Port]]
) -> dict[str, list[Side]]:
    """Read what each consumer holds, with one request for each provider."""
    providers = {
        consumer: {
            uuid
            for old in own
            for port in (old, review.after.get(old.id, old))
            for uuid in (
                *port.providers,
                *(each.carrier.uuid for each in review.carriers.carry(port)),
            )
        }
        for consumer, own in ports.items()
    }
    review.read_allocations(review.gaining.union(*providers.values()))
    found = {}
    for consumer, uuids in providers.items():
        held = {
            u: a for u in uuids if (a := review.allocations[u].get(consumer))
        }
        found[consumer] = list(review.list_sides(ports[consumer], held))
    return found


def _list_stalled(
    inquiry: Inquiry, ids: Collection[str], ports: Sequence[Port]
) -> dict[str, Migration]:
    """Refuse while a server is moving, unless it has waited for a day.

    Otherwise a member who never confirms a resize would block a shared policy
    for ever.
    """
    hosts, stalled = {port.consumer: port.host for port in ports}, {}
    for uuid in sorted(inquiry.list_moving() & {*ids}) if ids else ():
        server = inquiry.glance([uuid], hosts[uuid])[uuid]
        move = server.migration
        if move and move.awaits_confirmation and server.is_stalled:
            stalled[uuid] = move
        elif server.busy or server.error:
            LOG.info('Refused a change of guarantees: %s is moving', uuid)
            cause = 'a server that has it is being built or moved'
            raise refusals.GuaranteeServerBusy(cause=cause)
    return stalled
