"""Close the providers of an agent or a chassis that was deleted."""

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.db import deleted_agents, orphans
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.model.sync_state import WorkItem


def leave_orphans(reporter: Reporter) -> list[WorkItem | None]:
    """Queue each provider that it gave capacity. Call it after the delete."""
    deleted_agents.remember(reporter)
    keys = set(reporter.last_offered)
    # One that we have never synced is left alone, until an audit.
    if reporter.report and reporter.sync.trigger:
        keys.update(filter(reporter.capacity_at, reporter.report.offers))
    return [
        orphans.request(reporter.naming, key, Trigger.CLOSED)
        for key in sorted(keys, key=str)
    ]
