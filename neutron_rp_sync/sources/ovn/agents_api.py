"""Wrap ML2/OVN's agents API, to add ``resources_synced`` for chassis.

The wrappers also show and delete a chassis that is gone from OVN but still in
our table.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from neutron.common.ovn import constants as ovn_constants
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.exceptions import agent as agent_exceptions
from neutron_lib.plugins import directory

from neutron_rp_sync.sources.ovn import table as chassis_table
from neutron_rp_sync.sources.ovn.store import ChassisStore

Agent = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class AgentsApi:
    mechanism: Any
    store: ChassisStore

    def subscribe(self) -> None:
        # ML2/OVN replaces the same methods at this event. Run after it, so
        # that we wrap its versions.
        registry.subscribe(
            self._wrap,
            resources.PROCESS,
            events.AFTER_INIT,
            priority=priority_group.PRIORITY_DEFAULT + 1,
        )

    def _wrap(self, *args: object, **kwargs: object) -> None:
        core = directory.get_plugin()
        for name, wrapper in (
            ('get_agent', self._get_agent),
            ('get_agents', self._get_agents),
            ('delete_agent', self._delete_agent),
        ):
            inner = getattr(core, name)
            outer = functools.partial(wrapper, inner)
            setattr(core, name, functools.update_wrapper(outer, inner))

    def _get_agent(
        self,
        inner: Callable[..., Agent],
        context: Any,
        id: str,
        *args: object,
        **kwargs: object,
    ) -> Agent:
        try:
            agent = inner(context, id, *args, **kwargs)
        except agent_exceptions.AgentNotFound:
            # After a Neutron restart, ML2/OVN does not know a chassis that has
            # left OVN. Answer from our row: the API fetches an agent before
            # deleting it, so the chassis could not be deleted.
            row = chassis_table.get(id)
            if row is None or row.vanished_at is None:
                raise
            return _describe_vanished(row)
        if _is_chassis(agent):
            row = chassis_table.get(id)
            agent['resources_synced'] = row.resources_synced if row else None
        return agent

    def _get_agents(
        self, inner: Callable[..., list[Agent]], *args: object, **kwargs: Any
    ) -> list[Agent]:
        agents = inner(*args, **kwargs)
        # Only the REST API passes ``fields``. Port binding and scheduling call
        # this method too, and should not pay for an extra query.
        chassis = (
            list(filter(_is_chassis, agents)) if 'fields' in kwargs else []
        )
        synced = chassis_table.read_resources_synced() if chassis else {}
        for agent in chassis:
            agent['resources_synced'] = synced.get(agent['id'])
        return agents

    def _delete_agent(
        self, inner: Callable[..., None], context: Any, id: str
    ) -> None:
        row = chassis_table.get(id)
        try:
            inner(context, id)
        except agent_exceptions.AgentNotFound:
            if row is None:
                raise
        # A running ovn-controller recreates its Chassis row at once. Keep our
        # row in that case.
        if row and not self.mechanism.sb_ovn.lookup('Chassis', id, None):
            self.store.delete(row)


def _is_chassis(agent: Agent) -> bool:
    return agent.get('agent_type') in ovn_constants.OVN_CONTROLLER_TYPES


def _describe_vanished(row: chassis_table.Stored) -> Agent:
    return {
        'id': row.id,
        'agent_type': row.agent_type,
        'binary': 'ovn-controller',
        'topic': 'n/a',
        'host': row.host,
        'description': '',
        'availability_zone': '',
        'admin_state_up': True,
        'alive': False,
        'heartbeat_timestamp': row.heartbeat_timestamp,
        'configurations': {'chassis_name': row.id},
        'resources_synced': row.resources_synced,
    }
