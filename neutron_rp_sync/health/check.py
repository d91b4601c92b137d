"""The health of the whole cloud, from the database alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from oslo_config import cfg

from neutron_rp_sync.allocations import audit as allocation_audit
from neutron_rp_sync.capacity import reader
from neutron_rp_sync.db import counts, disabled, last_run
from neutron_rp_sync.fleet import audit
from neutron_rp_sync.health import rules
from neutron_rp_sync.sources.base import Sources

# Names in db.status.
_WORKER, _FIRST_START = 'worker', 'first_start'


def note_start() -> None:
    """Start the clock for the first audit, which may never come."""
    if not last_run.read(_FIRST_START):
        last_run.put(_FIRST_START, {})


def note_worker() -> None:
    """Show that a periodic worker runs."""
    last_run.put(_WORKER, {'host': cfg.CONF.host})


@dataclasses.dataclass(frozen=True)
class HealthReading:
    facts: rules.Facts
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

    def read(self) -> HealthReading:
        # Leave out what is switched off: its last word would never clear.
        names = [_WORKER, _FIRST_START, *self.sources.watcher_statuses]
        if self.audit_interval:
            names += [audit.STATUS, reader.STATUS, allocation_audit.STATUS]
        stored = last_run.read(*names)

        def value(name: str) -> Any:
            return (stored[name].value or {}) if name in stored else {}

        def age(*either: str) -> float | None:
            ages = [max(stored[n].age, 0) for n in either if n in stored]
            return min(ages, default=None)

        agents = counts.count(self.sources.agent_types)
        fleet, allocations = (
            value(reader.STATUS),
            value(allocation_audit.STATUS),
        )
        facts = rules.Facts(
            audit_interval=self.audit_interval,
            audit_age=age(audit.STATUS),
            worker_age=age(_WORKER, audit.STATUS),
            first_start_age=age(_FIRST_START),
            errors=agents.errors,
            warnings=agents.warnings,
            stuck=agents.stuck,
            watchers=[
                # A periodic worker that lacks ML2's file never starts one.
                rules.WatcherState(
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
        return HealthReading(
            facts,
            agents.states,
            len(disabled.list_ids()),
            value(_WORKER).get('host'),
            value(audit.STATUS),
            fleet.get('sums', []),
            age(reader.STATUS),
        )
