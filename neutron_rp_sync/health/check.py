"""Read the facts from which ``health/rules.py`` computes the status."""

import dataclasses
from typing import Any

from oslo_config import cfg

from neutron_rp_sync.closing import disabled, liveness
from neutron_rp_sync.db.models import CHASSIS
from neutron_rp_sync.health import counts
from neutron_rp_sync.health.rules import Facts
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.last_run import (
    FIRST_START,
    OVN,
    RESHAPER,
    WORKER,
)
from neutron_rp_sync.periodic.results import SignOfLife
from neutron_rp_sync.queue import servers
from neutron_rp_sync.sources.all import Sources

_STAGES: dict[str, last_run.Task[Any]] = {
    'drift': last_run.DRIFT,
    'capacity': last_run.CAPACITY,
    'allocations': last_run.ALLOCATIONS,
}


def note_start() -> None:
    """Record the plugin's first start, unless it is recorded already.

    An audit that has never run counts as overdue from that time.
    """
    if last_run.read(FIRST_START).age(FIRST_START) is None:
        last_run.put(FIRST_START, {})


def note_worker() -> None:
    """Record that a periodic worker is running."""
    last_run.put(WORKER, SignOfLife(cfg.CONF.host))


@dataclasses.dataclass(frozen=True)
class HealthCheck:
    sources: Sources
    audit_interval: int

    def read(self) -> Facts:
        # Ignore the audit and the OVN watcher when they are turned off. Their
        # last results would otherwise raise alarms that never clear.
        stages = _STAGES if self.audit_interval else {}
        has_ovn = CHASSIS in self.sources.agent_types
        watchers = [OVN] if has_ovn else []
        runs = last_run.read(
            WORKER, FIRST_START, RESHAPER, *stages.values(), *watchers
        )
        fleet = liveness.count(self.sources.agent_types)
        return Facts(
            agents=counts.count(self.sources.agent_types),
            disabled_providers=len(disabled.list_ids()),
            audit_interval=self.audit_interval,
            stage_ages={name: runs.age(task) for name, task in stages.items()},
            worker_age=runs.age(WORKER, last_run.DRIFT),
            first_start_age=runs.age(FIRST_START),
            # A periodic worker started without ML2's configuration file runs
            # no watcher. Count from the first start then, to raise an alarm.
            watcher_age=runs.age(OVN, FIRST_START) if has_ovn else None,
            worker=runs.result(WORKER),
            watcher=runs.result(OVN),
            drift=runs.result(last_run.DRIFT),
            capacity=runs.result(last_run.CAPACITY),
            allocations=runs.result(last_run.ALLOCATIONS),
            backlog=servers.measure_backlog(),
            lacks_service_role=any((runs.result(RESHAPER) or {}).values()),
            all_dead=0 if fleet.alive else fleet.total,
        )
