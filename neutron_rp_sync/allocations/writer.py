"""Write servers' allocations, and put each write into the history."""

import dataclasses
import functools
import json
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oslo_log import log

from neutron_rp_sync.codes import Action
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.history import store as history
from neutron_rp_sync.history.event import Event
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.amounts import Amounts, excess, total
from neutron_rp_sync.model.consumers import Allocation
from neutron_rp_sync.model.providers import Inventories, Provider
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.placement.allocations import AllocationClient
from neutron_rp_sync.placement.refusals import DoesNotFit, InternalError
from neutron_rp_sync.queue.settle_request import SettleRequest
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)


class Rewrite(NamedTuple):
    """A new allocation for one consumer."""

    consumer: str
    seen: Allocation
    # By provider, what it is to hold of our classes. All else stays.
    wanted: Mapping[str, Amounts]
    request: SettleRequest
    # By provider, how much of ``reserved`` is there for its own ports. None
    # stands for all that it adds.
    reserved: Mapping[str, Amounts] | None = None

    @property
    def changed(self) -> list[str]:
        return [k for k, v in self.wanted.items() if v != self.seen.of_ours(k)]


@dataclasses.dataclass(frozen=True)
class Writer:
    client: AllocationClient
    # Our providers on the host, by UUID.
    views: Mapping[str, ProviderView]

    def write(self, root: str | None, rewrites: Sequence[Rewrite]) -> None:
        """Write all of the allocations under one hypervisor, or none.

        :raises problems.Stale: if one of them is no longer as it was seen.
        :raises problems.Rejected: if Placement has no room, among others.
        """
        if not (rewrites := [each for each in rewrites if each.changed]):
            return
        replace = functools.partial(
            self.client.replace,
            root,
            {r.consumer: (r.seen, r.seen.holding(r.wanted)) for r in rewrites},
        )
        try:
            try:
                is_guarded = replace(dict)
            except DoesNotFit:
                is_guarded = replace(lambda: self._make_room(rewrites))
        except (problems.PlacementDown, InternalError) as failure:
            doubt = f'It may have been written, or not. {failure}'
            self._record(rewrites, doubt)
            raise
        self._record(rewrites)
        if not is_guarded:
            last_run.put(last_run.RESHAPER, {'refused': True})

    def _make_room(
        self, rewrites: Sequence[Rewrite]
    ) -> dict[Provider, Inventories]:
        """Lower ``reserved`` by what was held back for these very ports."""
        room: dict[Provider, Inventories] = {}
        for uuid in {uuid for each in rewrites for uuid in each.changed}:
            view = self.views.get(uuid)
            added = [
                excess(r.wanted.get(uuid, {}), r.seen.of_ours(uuid))
                for r in rewrites
            ]
            own = total(
                more if r.reserved is None else r.reserved.get(uuid, {})
                for r, more in zip(rewrites, added, strict=True)
            )
            if not (view and own) or view.closed:
                continue
            now = self.client.placement.read_whole(view.provider)
            new = dict(now.inventories)
            for name in own.keys() & new.keys() & view.inventories.keys():
                stored = new[name]
                if ratio := stored.allocation_ratio:
                    needed = now.used(name) + total(added).get(name, 0)
                    least = max(
                        stored.total - math.ceil(needed / ratio),
                        stored.reserved - math.ceil(own[name] / ratio),
                        view.inventories[name].reserved,
                    )
                    reserved = min(stored.reserved, least)
                    new[name] = dataclasses.replace(stored, reserved=reserved)
            if new != now.inventories:
                room[now.provider] = new
        return room

    def _record(self, rewrites: Sequence[Rewrite], doubt: str = '') -> None:
        events = [
            Event(
                Action.PLACE if each.request.sides else Action.REPAIR,
                host=view.host if view else None,
                hypervisor=view.key.hypervisor if view else None,
                provider_id=uuid,
                provider_name=view.name if view else uuid,
                before=each.seen.of_ours(uuid),
                after=each.wanted[uuid],
                message=f'The allocation of {each.consumer}. {doubt}'.strip(),
                trigger=each.request.cause,
                user_id=each.request.user_id,
                request_id=each.request.request_id,
            )
            for each in rewrites
            for uuid in each.changed
            for view in [self.views.get(uuid)]
        ]
        for event in events:
            LOG.info(
                '%s on %s, from %s to %s: %s',
                event.action,
                quote(event.provider_name),
                json.dumps(event.before),
                json.dumps(event.after),
                event.message,
            )
        history.add(events)
