"""/agent-resource-status-reports and /agent-resource-metrics."""

import dataclasses
from typing import Any

from neutron_rp_sync.api import exceptions
from neutron_rp_sync.api.definitions import agent_resource_status as definition
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.api.resource import Item, Items, Resource
from neutron_rp_sync.health import metrics, rules
from neutron_rp_sync.health.check import Health
from neutron_rp_sync.text import quote

_CLOUD = 'cloud'


@dataclasses.dataclass(frozen=True)
class StatusReports(Resource):
    """There is one, for the whole cloud."""

    name = definition.STATUS
    collection = definition.STATUSES
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    health: Health

    def list(self, context: Any, query: Query) -> Items:
        return query.page([self.show(context, _CLOUD)])

    def show(self, context: Any, id: str) -> Item:
        if id != _CLOUD:
            raise exceptions.AgentResourceStatusNotFound(id=quote(id))
        reading = self.health.read()
        facts, audit = reading.facts, reading.last_audit
        alarms = rules.find_alarms(facts)
        return {
            'id': _CLOUD,
            'level': rules.judge(alarms).value,
            'agents': reading.states,
            'audit': {
                'interval': facts.audit_interval,
                'age': _whole(facts.audit_age),
                'overdue': facts.audit_overdue,
                'duration': round(audit['seconds'], 3) if audit else None,
                'differed': audit.get('differ'),
                'reread': audit.get('reread'),
            },
            'periodic_worker': {
                'age': _whole(facts.worker_age),
                'host': reading.worker_host,
            },
            'disabled_providers': reading.disabled_providers,
            'problems': [alarm.to_dict() for alarm in alarms],
        }


@dataclasses.dataclass(frozen=True)
class Metrics(Resource):
    name = definition.METRIC
    collection = definition.METRICS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    health: Health

    def list(self, context: Any, query: Query) -> Items:
        return query.page(metrics.list_gauges(self.health.read()))


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds)
