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
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.db import api as db_api
from neutron_lib.services.qos import constants as qos_constants
from oslo_log import log

from neutron_rp_sync import hooks
from neutron_rp_sync.admission import port_update, quota, resource_request
from neutron_rp_sync.admission.bindings import Bindings
from neutron_rp_sync.admission.creation import Creation
from neutron_rp_sync.admission.policy_update import PolicyUpdate
from neutron_rp_sync.admission.port_update import PortUpdate
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.codes import SettleCause
from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees import quota_usage
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.model.amounts import excess

LOG = log.getLogger(__name__)

_POLICY = qos_constants.QOS_POLICY_ID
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
            (self._commit_network, resources.NETWORK, events.PRECOMMIT_UPDATE),
        ):
            # After the QoS plugin's own validation.
            late = priority_group.PRIORITY_DEFAULT + 1
            registry.subscribe(callback, resource, event, late)
        bindings = Bindings(self.settler)
        bindings.subscribe()
        Creation(bindings).subscribe()
        resource_request.register(core)
        quota.register()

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
        if port_db.describe_policy(old) != port_db.describe_policy(new):
            with engine.inside(payload.context):
                _update.get().quota.check(old, new)
                if port_update.may_change(old, new):
                    _update.get().commit(old, new)

    def _commit_network(self, *args: Any, payload: Any) -> None:
        old, new = payload.states[0].get(_POLICY), payload.desired_state
        if old != new.get(_POLICY):
            with engine.inside(payload.context):
                had, has = map(quota_usage.of_policy, (old, new.get(_POLICY)))
                if grown := excess(has, had):
                    projects = quota_usage.list_projects_on(new['id'])
                    quota.check_projects(payload.context, projects, grown)
                _update.get().commit(
                    SettleCause.NETWORK_UPDATE,
                    port_db.of_network(new['id'], old),
                    port_db.of_network(new['id'], new.get(_POLICY)),
                )
                if had or has:
                    _update.get().refuse_while_building(
                        quota_usage.list_projects_on(new['id'], unbound=True)
                    )

    def _before_rule(self, mapper: Any, connection: Any, rule: Any) -> None:
        if isinstance(update := _update.get(None), PolicyUpdate):
            with engine.joining(connection):
                update.before = port_db.of_policy(rule.qos_policy_id)
                update.amounts = quota_usage.of_policy(rule.qos_policy_id)

    def _after_rule(self, context: Any, policy: Any) -> None:
        update = _update.get()
        with engine.inside(context):
            amounts = quota_usage.of_policy(policy.id)
            if update.amounts is not None and (
                grown := excess(amounts, update.amounts)
            ):
                projects = quota_usage.list_projects_under(policy.id)
                quota.check_projects(context, projects, grown)
            if update.before:
                after = port_db.of_policy(policy.id)
                update.commit(SettleCause.RULE_UPDATE, update.before, after)
            if update.amounts not in (None, amounts):
                update.refuse_while_building(
                    quota_usage.list_projects_under(policy.id, unbound=True)
                )
