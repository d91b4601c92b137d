"""Judge a change of guarantee on some bound ports, and say what to settle."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from neutron_lib.api.definitions import portbindings
from oslo_db import exception as db_exc
from oslo_log import log

from neutron_rp_sync.admission import check
from neutron_rp_sync.admission.refusals import GuaranteeRefused
from neutron_rp_sync.allocations import profiles, shares
from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.guarantees import counts, ledger, segments
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.model.providers import Allocations, Provider
from neutron_rp_sync.queue.servers import Waiting
from neutron_rp_sync.queue.settle_request import SettleRequest, Side

LOG = log.getLogger(__name__)


def queue_key(port: Port) -> str:
    """Return the ID of a port's row in the queue: its server's, or its own."""
    return port.consumer if is_uuid(port.consumer) else port.id


class Review:
    """What one update changes on the hosts of its ports."""

    def __init__(
        self,
        finder: Finder,
        context: Any,
        before: Sequence[Port],
        after: Mapping[str, Port],
    ) -> None:
        """:param after: by ID, each port of ``before`` as it is to be."""
        self._client, self._context = finder.allocations, context
        hosts = {port.host for port in before}
        self._near = Neighbourhood.around(finder.directory.sources, hosts)
        self.carriers = self._near.carriers
        self.before = self._as_bound(before)
        self.after = {p.id: p for p in self._as_bound(after.values())}
        counted = [port for port in self.before if not self._is_unmet(port)]
        self.gains = list(check.list_gains(self.carriers, counted, self.after))
        self.gaining = {g.carrier.uuid for g in self.gains if g.added}
        self.views = {
            view.uuid: view
            for host in hosts
            for view in self.carriers.on_host(host.casefold())
        }
        # By provider, as read before anything was claimed.
        self.allocations: dict[str, Allocations] = {}
        self._roots: dict[str, str | None] = {}

    def read_allocations(self, uuids: Collection[str]) -> None:
        for uuid in sorted({*uuids} - self.allocations.keys()):
            found = self._client.on_provider(Provider(uuid, uuid, None, 0))
            self.allocations[uuid] = {k: v.resources for k, v in found.items()}

    def check(self, claimed: Collection[str] = ()) -> None:
        """Refuse the change unless it fits beside the hosts' other ports."""
        if not self.gains:
            return
        refusal = check.find_refusal(
            self.carriers,
            self.gains,
            self._read_all_ports(),
            self.allocations,
            claimed,
        )
        if refusal:
            LOG.info('Refused a guarantee: %s', refusal.explain(True))
            cause = refusal.explain(self._context.is_admin)
            raise GuaranteeRefused(cause=cause)

    def admit(self, claimed: Collection[str] = ()) -> None:
        """Check the change inside its transaction, against any rival's."""
        # Read the counters before the ports. Otherwise an admission that
        # commits in between is in the counter but not among the ports, and
        # the race is missed.
        seen = counts.read(self.gaining) if self.gaining else {}
        self.check(claimed)
        counts.add_one(seen)

    def read_servers(self) -> dict[str, list[Port]]:
        """Return all ports of each changed server, as before the change."""
        old = {port.id: port for port in self.before}
        found = port_db.of_consumers(
            {port.consumer for port in self.before if is_uuid(port.consumer)}
        )
        return {k: [old.get(p.id, p) for p in v] for k, v in found.items()}

    def list_sides(
        self, ports: Sequence[Port], held: shares.Held
    ) -> Iterator[Side]:
        """Describe one consumer's changed ports, and those beside them."""
        by_place = collections.defaultdict(list)
        for port in ports:
            if not self._is_unmet(port):
                by_place[port.host.casefold(), port.project_id].append(port)
        for here in by_place.values():
            if any(port.id in self.after for port in here) and (
                side := shares.make_side(
                    self.carriers, here, self.after, held, self._find_root
                )
            ):
                yield side

    def make_rows(
        self,
        cause: str,
        sides: Mapping[str, Sequence[Side]],
        servers: Mapping[str, Sequence[Port]],
    ) -> list[Waiting]:
        """Return a request for each server, and for each port without one."""
        reserve_on = collections.defaultdict(set)
        for gain in self.gains:
            if gain.added:
                reserve_on[queue_key(gain.port)].add(gain.carrier.uuid)
        # An unmet port may fit now. It is then reserved, until the audit
        # allocates it.
        for port in filter(self._is_unmet, self.before):
            for each in self.carriers.carry(port):
                reserve_on[queue_key(port)].add(each.carrier.uuid)
        common = SettleRequest(
            cause,
            notifies=True,
            user_id=self._context.user_id,
            request_id=self._context.global_id,
        )
        hosts = {queue_key(port): port.host for port in reversed(self.before)}
        return [
            Waiting(
                key,
                host,
                dataclasses.replace(
                    common,
                    reserve_on=sorted(reserve_on[key]),
                    sides=sides.get(key, ()),
                    ports=sorted(port.id for port in servers.get(key, ())),
                ),
            )
            for key, host in hosts.items()
        ]

    def write_profiles(
        self,
        ports: Sequence[Port],
        sides: Mapping[str, Sequence[Side]],
        revises: bool,
        claimed: Collection[str] = (),
    ) -> list[tuple[Port, Any]]:
        """Give the ports' request groups their new IDs, in the transaction."""
        names = []
        for port in ports:
            named = {
                view.kind: view.uuid
                for view in map(self.views.get, port.providers)
                if view
            }
            for side in sides.get(port.consumer, ()):
                named |= shares.list_named(side, port, claimed)
            names.append((port, named))
        new = profiles.rewrite(self._context.elevated(), names)
        if new and profiles.write(new, revises):
            raise db_exc.RetryRequest(RuntimeError('A port was bound anew'))
        return new

    def _read_all_ports(self) -> list[Port]:
        """Read the ports of the hosts, as they are before the change."""
        others = [p for p in self._near.read_ports() if p.id not in self.after]
        return [*self._as_bound(others), *self.before]

    def _is_unmet(self, port: Port) -> bool:
        return port.yields and port.id in self._unmet

    @functools.cached_property
    def _unmet(self) -> set[str]:
        return ledger.find_unmet(self.carriers, self._read_all_ports())

    def _as_bound(self, ports: Collection[Port]) -> list[Port]:
        """Count the ports that have a host, and that ML2 has yet to bind.

        It binds a port only after the transaction that gave it its host.
        """
        unbound = portbindings.VIF_TYPE_UNBOUND
        ids = [port.id for port in ports if port.vif_type == unbound]
        usable = segments.list_usable(ids) if ids else {}
        return [
            self.carriers.predict_binding(port, usable[port.id])
            if port.id in usable
            else port
            for port in ports
        ]

    def _find_root(self, uuid: str) -> str | None:
        view = self.views.get(uuid)
        if root := view and view.root:
            return root
        if uuid not in self._roots:
            found = is_uuid(uuid) and self._client.placement.by_uuid(uuid)
            self._roots[uuid] = found.root if found else None
        return self._roots[uuid]
