"""Put what an operator does to a provider into the log and the history."""

import json
from collections.abc import Mapping
from typing import Any

from oslo_log import log

from neutron_rp_sync.codes import Action
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.history import store as history
from neutron_rp_sync.history.event import Event
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

# The user_id and request_id of whoever asked.
Caller = Mapping[str, Any]


def record(
    action: Action, view: ProviderView, caller: Caller, **details: Any
) -> None:
    agent, provider = view.owner, view.provider
    LOG.info('%s on %s: %s', action, quote(provider.name), json.dumps(details))
    event = Event(
        action,
        agent.id if agent else None,
        agent.agent_type if agent else view.naming.agent_type,
        agent.host if agent else None,
        view.key.hypervisor,
        provider.uuid,
        provider.name,
        **details,
        **caller,
    )
    history.add([event])
