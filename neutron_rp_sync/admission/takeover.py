"""Take the QoS plugin's place in every update that changes a guarantee.

That plugin writes a difference to Placement before the transaction, writes it
again on a retry, and never takes it back. So its two callbacks are removed.
"""

import contextvars
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from neutron.db.qos import models as qos_models
from neutron_lib.api.definitions import portbindings
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.db import api as db_api
from neutron_lib.services.qos import constants as qos_constants
from oslo_log import log

from neutron_rp_sync import hooks
from neutron_rp_sync.admission import port_update
from neutron_rp_sync.admission.policy_update import PolicyUpdate
from neutron_rp_sync.admission.port_update import PortUpdate, Shown
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.codes import SettleCause
from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees import edits
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.queue import servers
from neutron_rp_sync.queue.settle_request import SettleRequest

LOG = log.getLogger(__name__)

_HOST, _POLICY = portbindings.HOST_ID, qos_constants.QOS_POLICY_ID
# The request that the current thread is serving.
_update: contextvars.ContextVar[Any] = contextvars.ContextVar('update')


@dataclasses.dataclass(frozen=True)
class Admission:
    settler: Settler

    def take_over(self, core: Any, qos: Any) -> None:
        hooks.unsubscribe(
            qos._check_port_for_placement_allocation_change,
            resources.PORT,
            events.BEFORE_UPDATE,
        )
        hooks.unsubscribe(
            qos._check_network_for_placement_allocation_change,
            resources.NETWORK,
            events.AFTER_UPDATE,
        )
        qos.reject_rule_update_for_bound_port = self._after_rule
        # A failed update publishes no event, and must be settled all the same.
        self._wrap(core, 'update_port', PortUpdate)
        self._wrap(core, 'update_network', PolicyUpdate)
        for verb in ('create', 'update', 'delete'):
            self._wrap(qos, f'{verb}_policy_rule', PolicyUpdate)
        for rule in (
            qos_models.QosMinimumBandwidthRule,
            qos_models.QosMinimumPacketRateRule,
        ):
            for name in ('before_insert', 'before_update', 'before_delete'):
                db_api.sqla_listen(rule, name, self._before_rule)
        for callback, resource, event in (
            (self._before_port, resources.PORT, events.BEFORE_UPDATE),
            (self._commit_port, resources.PORT, events.PRECOMMIT_UPDATE),
            (self._after_port, resources.PORT, events.AFTER_UPDATE),
            (self._after_port, resources.PORT, events.AFTER_DELETE),
            (self._commit_network, resources.NETWORK, events.PRECOMMIT_UPDATE),
        ):
            # After the QoS plugin's own validation.
            late = priority_group.PRIORITY_DEFAULT + 1
            registry.subscribe(callback, resource, event, late)

    def _wrap(self, plugin: Any, name: str, kind: Callable[..., Any]) -> None:
        inner = getattr(plugin, name)

        @functools.wraps(inner)
        def wrapper(context: Any, *args: Any, **kwargs: Any) -> Any:
            update = kind(self.settler, context)
            token = _update.set(update)
            try:
                return inner(context, *args, **kwargs)
            finally:
                _update.reset(token)
                try:
                    update.finish()
                except Exception:
                    LOG.exception('Cannot settle yet; the request is stored')

        setattr(plugin, name, wrapper)

    def _before_port(self, *args: Any, payload: Any) -> None:
        old = payload.states[0]
        new = {**old, **payload.latest_state}
        if port_update.may_change(old, new):
            _update.get().prepare(old, new)

    def _commit_port(self, *args: Any, payload: Any) -> None:
        old, new = payload.states[0], payload.desired_state
        # Only Nova, and others that bind ports, may send a host.
        is_binding = _HOST in payload.request_body
        is_edit = old.get(_HOST) and old['device_id'] != new['device_id']
        may_change = port_update.may_change(old, new)
        if not (is_binding or is_edit or may_change):
            return
        with engine.inside(payload.context):
            if may_change:
                _update.get().commit(old, new)
            if is_binding:
                if old.get(_HOST):
                    edits.forget(new['id'])
                self._queue_if_unallocated(new)
            elif is_edit:
                edits.note(new['id'], old['device_id'], new['device_id'])

    def _queue_if_unallocated(self, port: Shown) -> None:
        """Queue a server whose port Nova binds without having scheduled it."""
        if (
            port.get(_HOST)
            and port.get('resource_request')
            and is_uuid(port['device_id'])
            and not (port.get(portbindings.PROFILE) or {}).get('allocation')
        ):
            request = SettleRequest(SettleCause.BINDING, mends=True)
            row = servers.Waiting(port['device_id'], port[_HOST], request)
            servers.add([row])

    def _after_port(self, *args: Any, payload: Any) -> None:
        """Give back what was reserved for a port that has left its host."""
        old, new = payload.states[0], payload.latest_state
        has_left = old is new or old.get(_HOST) != new.get(_HOST)
        if has_left and old.get(_HOST) and old.get('resource_request'):
            self.settler.reserve(old[_HOST])

    def _commit_network(self, *args: Any, payload: Any) -> None:
        old, new = payload.states[0].get(_POLICY), payload.desired_state
        if old != new.get(_POLICY):
            with engine.inside(payload.context):
                _update.get().commit(
                    SettleCause.NETWORK_UPDATE,
                    port_db.of_network(new['id'], old),
                    port_db.of_network(new['id'], new.get(_POLICY)),
                )

    def _before_rule(self, mapper: Any, connection: Any, rule: Any) -> None:
        if isinstance(update := _update.get(None), PolicyUpdate):
            with engine.joining(connection):
                update.before = port_db.of_policy(rule.qos_policy_id)

    def _after_rule(self, context: Any, policy: Any) -> None:
        update = _update.get()
        with engine.inside(context):
            if update.before:
                after = port_db.of_policy(policy.id)
                update.commit(SettleCause.RULE_UPDATE, update.before, after)
