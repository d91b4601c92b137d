"""/agent-resource-status-reports and /agent-resource-metrics."""

import dataclasses
from typing import Any

from neutron_rp_sync.api import exceptions
from neutron_rp_sync.api.definitions import agent_resource_status as definition
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.api.resource import Item, Items, Resource
from neutron_rp_sync.health import metrics, rules
from neutron_rp_sync.health.check import HealthCheck
from neutron_rp_sync.text import quote

_CLOUD = 'cloud'


@dataclasses.dataclass(frozen=True)
class StatusReports(Resource):
    """The health of the cloud, as the one item of a collection."""

    name = definition.STATUS
    collection = definition.STATUSES
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    health: HealthCheck

    def list(self, context: Any, query: Query) -> Items:
        return query.page([self.show(context, _CLOUD)])

    def show(self, context: Any, id: str) -> Item:
        if id.lower() != _CLOUD:
            raise exceptions.AgentResourceStatusNotFound(id=quote(id))
        facts = self.health.read()
        drift = facts.drift
        alarms = rules.find_alarms(facts)
        return {
            'id': _CLOUD,
            'level': rules.judge(alarms).value,
            'agents': facts.agents.states,
            'audit': {
                'interval': facts.audit_interval,
                'age': _whole(facts.audit_age),
                'overdue': bool(facts.overdue_stages),
                'duration': round(drift.seconds, 3) if drift else None,
                'differed': drift.differ if drift else None,
                'reread': drift.reread if drift else None,
                'stages': {k: _whole(v) for k, v in facts.stage_ages.items()},
            },
            'periodic_worker': {
                'age': _whole(facts.worker_age),
                'host': facts.worker.host if facts.worker else None,
            },
            'disabled_providers': facts.disabled_providers,
            'problems': [alarm.to_dict() for alarm in alarms],
            'closed_agents': dict(facts.agents.closed),
            'waiting': {
                'servers': facts.backlog.servers,
                'age': int(facts.backlog.seconds),
            },
        }


@dataclasses.dataclass(frozen=True)
class Metrics(Resource):
    name = definition.METRIC
    collection = definition.METRICS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    health: HealthCheck

    def list(self, context: Any, query: Query) -> Items:
        return query.page(metrics.list_gauges(self.health.read()))


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds)
