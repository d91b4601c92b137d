"""The health of the whole cloud, from the database alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from oslo_config import cfg

from neutron_rp_sync.db import counts, disabled, status
from neutron_rp_sync.fleet import allocation_audit, audit, capacity
from neutron_rp_sync.model import health
from neutron_rp_sync.sources.base import Sources

# Names in db.status.
_WORKER, _FIRST_START = 'worker', 'first_start'


def note_start() -> None:
    """Start the clock for the first audit, which may never come."""
    if not status.read(_FIRST_START):
        status.put(_FIRST_START, {})


def note_worker() -> None:
    """Show that a periodic worker runs."""
    status.put(_WORKER, {'host': cfg.CONF.host})


@dataclasses.dataclass(frozen=True)
class Reading:
    facts: health.Facts
    states: Mapping[str, int]
    disabled_providers: int
    worker_host: str | None
    # As the audit stored them; empty if it has not, or is off.
    last_audit: Mapping[str, Any]
    sums: list[dict[str, Any]]
    sums_age: float | None


@dataclasses.dataclass(frozen=True)
class Health:
    sources: Sources
    audit_interval: int

    def read(self) -> Reading:
        # Leave out what is switched off: its last word would never clear.
        names = [_WORKER, _FIRST_START, *self.sources.watcher_statuses]
        if self.audit_interval:
            names += [audit.STATUS, capacity.STATUS, allocation_audit.STATUS]
        stored = status.read(*names)

        def value(name: str) -> Any:
            return (stored[name].value or {}) if name in stored else {}

        def age(*either: str) -> float | None:
            ages = [max(stored[n].age, 0) for n in either if n in stored]
            return min(ages, default=None)

        agents = counts.count(self.sources.agent_types)
        fleet, allocations = (
            value(capacity.STATUS),
            value(allocation_audit.STATUS),
        )
        facts = health.Facts(
            audit_interval=self.audit_interval,
            audit_age=age(audit.STATUS),
            worker_age=age(_WORKER, audit.STATUS),
            first_start_age=age(_FIRST_START),
            errors=agents.errors,
            warnings=agents.warnings,
            stuck=agents.stuck,
            watchers=[
                # A periodic worker that lacks ML2's file never starts one.
                health.Watcher(
                    value(name).get('error'), age(name, _FIRST_START)
                )
                for name in self.sources.watcher_statuses
            ],
            findings=allocations.get('counts', {}),
            findings_truncated=allocations.get('truncated', False),
            confirmed_missing=allocations.get('confirmed_missing', 0),
            orphans=fleet.get('orphans', 0),
            orphan_hosts=fleet.get('orphan_hosts', ()),
            collisions=fleet.get('collisions', {}),
        )
        return Reading(
            facts,
            agents.states,
            len(disabled.list_ids()),
            value(_WORKER).get('host'),
            value(audit.STATUS),
            fleet.get('sums', []),
            age(capacity.STATUS),
        )
