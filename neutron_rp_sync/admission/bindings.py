"""Watch the ways, other than a new policy, by which a port comes to count.

A first binding that Nova has not scheduled is refused if it does not fit. Any
other way cannot be refused, so the port then counts only while it fits.
"""

import contextlib
import dataclasses
from typing import Any

from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.callbacks import events, priority_group, registry, resources

from neutron_rp_sync.admission.port_update import Shown
from neutron_rp_sync.admission.review import Review, queue_key
from neutron_rp_sync.allocations import losses
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.codes import SettleCause
from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees import edits, standings
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.queue import servers
from neutron_rp_sync.queue.settle_request import SettleRequest

_HOST, _VIF_TYPE = portbindings.HOST_ID, portbindings.VIF_TYPE
_FAILED = portbindings.VIF_TYPE_BINDING_FAILED
NEUTRONS_OWNERS = tuple(constants.DEVICE_OWNER_PREFIXES)
_NOT_BOUND = portbindings.VIF_TYPE_UNBOUND, _FAILED


@dataclasses.dataclass(frozen=True)
class Bindings:
    settler: Settler

    def subscribe(self) -> None:
        for callback, resource, event in (
            (self._commit_update, resources.PORT, events.PRECOMMIT_UPDATE),
            (self._commit_delete, resources.PORT, events.PRECOMMIT_DELETE),
            (self._after_update, resources.PORT, events.AFTER_UPDATE),
            (self._after_delete, resources.PORT, events.AFTER_DELETE),
            (self._leave_trunk, resources.SUBPORTS, events.PRECOMMIT_DELETE),
            (self._leave_trunk, resources.TRUNK, events.PRECOMMIT_DELETE),
        ):
            # After the QoS plugin's validation, and after the quota.
            late = priority_group.PRIORITY_DEFAULT + 2
            registry.subscribe(callback, resource, event, late)

    def check_new(self, context: Any, port_id: str, owner: str) -> None:
        """Check a port that is created with a host."""
        port = port_db.of_id(port_id)
        if port and not port.providers:
            self._arrive(context, port, owner, is_first=True)

    def _commit_update(self, *args: Any, payload: Any) -> None:
        old, new = payload.states[0], payload.desired_state
        # Only Nova, and others that bind ports, may send a host.
        if _HOST not in payload.request_body:
            if old.get(_HOST) and old['device_id'] != new['device_id']:
                with engine.inside(payload.context):
                    edits.note(new['id'], old['device_id'], new['device_id'])
            return
        is_scheduled = _names_providers(payload.request_body)
        has_moved = (old.get(_HOST) or '') != (new.get(_HOST) or '')
        with engine.inside(payload.context):
            if old.get(_HOST):
                edits.forget(new['id'])
                if has_moved or is_scheduled:
                    standings.forget([new['id']])
            if (
                new.get(_HOST)
                and new.get('resource_request')
                and has_moved
                and not is_scheduled
                and (port := port_db.of_id(new['id']))
            ):
                owner, is_first = new['device_owner'], not old.get(_HOST)
                self._arrive(payload.context, port, owner, is_first)

    def _arrive(
        self, context: Any, port: Port, owner: str, is_first: bool
    ) -> None:
        """Check or mark a port that gets a host, but no allocation."""
        if not port.groups:
            return
        # Neutron's own agents bind these, and cannot take a refusal.
        is_neutrons = port.is_routers or owner.startswith(NEUTRONS_OWNERS)
        gaining: list[str] = []
        if is_first and not (is_neutrons or port.providers):
            gaining = self._admit(context, port)
        else:
            standings.note_unchecked(port.id)
        # A server's port is allocated once the server is at rest.
        mends = is_uuid(port.device_id) and not is_neutrons
        request = SettleRequest(SettleCause.BINDING, gaining, mends=mends)
        servers.add([servers.Waiting(queue_key(port), port.host, request)])

    def _admit(self, context: Any, port: Port) -> list[str]:
        """Refuse a port that does not fit, or return its providers."""
        before = [port._replace(groups=())]
        review = Review(self.settler.finder, context, before, {port.id: port})
        # Placement adds only the boots whose ports are not bound yet.
        with contextlib.suppress(problems.SyncError):
            review.read_allocations(review.gaining)
        review.admit()
        return sorted(review.gaining)

    def _after_update(self, *args: Any, payload: Any) -> None:
        old, new = payload.states[0], payload.latest_state
        was_on, is_on = old.get(_HOST), new.get(_HOST)
        if was_on and was_on != is_on and old.get('resource_request'):
            self.settler.reserve(was_on)
        if (
            new.get('resource_request')
            and not _names_providers(new)
            and new.get(_VIF_TYPE) not in _NOT_BOUND
            and (old.get(_VIF_TYPE) in _NOT_BOUND or was_on != is_on)
        ):
            # An activation, or a new try at a failed binding, is no update.
            if old.get(_VIF_TYPE) == _FAILED or was_on != is_on:
                standings.note_unchecked(new['id'])
            self.settler.reserve_for(new['id'])

    def _commit_delete(self, *args: Any, payload: Any) -> None:
        if _names_providers(payload.latest_state):
            with engine.inside(payload.context):
                port = port_db.of_id(payload.resource_id)
                if port and is_uuid(port.consumer):
                    losses.note(port.consumer)

    def _after_delete(self, *args: Any, payload: Any) -> None:
        old = payload.latest_state
        if old.get(_HOST) and old.get('resource_request'):
            self.settler.reserve(old[_HOST])

    def _leave_trunk(self, *args: Any, payload: Any) -> None:
        """Mark the subports that stay bound, and so begin to count."""
        left = payload.metadata.get('subports') or payload.states[0].sub_ports
        with engine.inside(payload.context):
            for subport in left:
                port = port_db.of_id(subport.port_id)
                if port and port.groups and not port.providers:
                    standings.note_unchecked(port.id)


def _names_providers(port: Shown) -> bool:
    profile = port.get(portbindings.PROFILE)
    return isinstance(profile, dict) and bool(profile.get('allocation'))
