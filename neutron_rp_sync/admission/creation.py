"""Check a new port: its project's quota, and its first binding."""

import weakref
from typing import Any

from neutron.db import models_v2
from neutron_lib.api.definitions import portbindings
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.services.qos import constants as qos_constants

from neutron_rp_sync.admission import quota
from neutron_rp_sync.admission.bindings import NEUTRONS_OWNERS, Bindings
from neutron_rp_sync.db import engine

_HOST, _POLICY = portbindings.HOST_ID, qos_constants.QOS_POLICY_ID


class Creation:
    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        # By a request's context, which of those two fields it has set. Only
        # Neutron 29 shows the request inside the transaction, and a port with
        # neither field must cost no query.
        self._fields: weakref.WeakKeyDictionary[Any, set[str]] = (
            weakref.WeakKeyDictionary()
        )

    def subscribe(self) -> None:
        # After the QoS plugin's own validation.
        late = priority_group.PRIORITY_DEFAULT + 1
        registry.subscribe(self._before, resources.PORT, events.BEFORE_CREATE)
        registry.subscribe(
            self._commit, resources.PORT, events.PRECOMMIT_CREATE, late
        )

    def _before(self, *args: Any, payload: Any) -> None:
        for name in _HOST, _POLICY:
            value = payload.latest_state.get(name)
            if value and isinstance(value, str):
                self._fields.setdefault(payload.context, set()).add(name)

    def _commit(self, *args: Any, payload: Any) -> None:
        context = payload.context
        fields = self._fields.get(context, ())
        # The session has the port already.
        port = context.session.get(models_v2.Port, payload.resource_id)
        inherits = port.qos_network_policy_binding and not (
            port.device_owner.startswith(NEUTRONS_OWNERS)
        )
        if _POLICY in fields or inherits:
            with engine.inside(context):
                quota.check_new_port(context, port.id, port.project_id)
                if _HOST in fields:
                    self._bindings.check_new(
                        context, port.id, port.device_owner
                    )
