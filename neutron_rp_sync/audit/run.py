"""The audit: compare all agents with one snapshot of Placement.

The audit writes nothing to Placement itself. For a certain difference it
requests a sync. For a possible one it requests a *recheck*: a sync that leaves
``resources_synced`` alone unless it finds a real difference.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oslo_log import log

from neutron_rp_sync.audit import drift
from neutron_rp_sync.closing.brakes import Closer
from neutron_rp_sync.conf import Settings
from neutron_rp_sync.guarantees import counts as admission_counts
from neutron_rp_sync.model import problems
from neutron_rp_sync.periodic import last_run, schedule
from neutron_rp_sync.periodic.results import DriftResult
from neutron_rp_sync.providers.directory import Directory, Listing
from neutron_rp_sync.queue import orphans
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import deleted_agents

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Audit:
    """Runs the stages. Each stores its result only if it has succeeded."""

    directory: Directory
    queue: Queue
    closer: Closer
    settings: Settings
    # The stages that follow the drift stage. Each returns the result to store.
    stages: Mapping[last_run.Task[Any], Callable[[Listing], Any]]

    def run_if_due(self) -> None:
        if schedule.claim(schedule.AUDIT, self.settings.audit_interval):
            self.run()

    def run(self) -> None:
        started, listing, found = time.monotonic(), None, None
        failures: list[str] = []
        with _stage(last_run.DRIFT, failures):
            # Read our records before Placement. Otherwise a sync that creates
            # a provider in between is in the records but not in the listing,
            # and the provider seems lost. This way it costs only a recheck.
            fleet = self.directory.sources.list_all()
            for key in drift.list_behind(fleet):
                self.queue.request(key, Cause.DRIFT)
            listing = self.directory.of_cloud(fleet)
            counts = self._queue_drift(listing)
            self.directory.sources.reindex(fleet)
            deleted_agents.purge(
                {e.key.hypervisor for e in listing.views.values()}
            )
            admission_counts.purge(listing.views)
            found = counts
        if listing:
            for task, run in self.stages.items():
                with _stage(task, failures):
                    last_run.put(task, run(listing))
        if found:
            seconds = time.monotonic() - started
            with _stage(last_run.DRIFT, failures):
                last_run.put(last_run.DRIFT, DriftResult(seconds, *found))
        if failures or not found:
            LOG.warning('The audit did not finish: %s', ' '.join(failures))
        else:
            LOG.info(
                'The audit is done in %.1f s: %d agents differ from '
                'Placement, and %d more will be read again',
                seconds,
                *found,
            )

    def _queue_drift(self, listing: Listing) -> tuple[int, int]:
        """Queue syncs and rechecks. Return how many agents need each."""
        found = drift.Drift(listing)
        # If reading traits and capacity fails, still queue what the comparison
        # of names and generations has found.
        try:
            found.compare_contents(self.settings)
        finally:
            for key in sorted(found.out_of_place):
                self.queue.request(key, Cause.DRIFT)
            for key in sorted(found.recheck):
                strays = found.strays.get(key, {})
                self.queue.request(
                    key,
                    found.recheck[key],
                    hypervisors=strays.values(),
                    strays=strays,
                )
        # Close the providers that no agent reports (orphans), except those
        # handed to a recheck as ``strays``. The recheck removes their
        # capacity, where closing would only reserve it.
        handed = {uuid for each in found.strays.values() for uuid in each}
        left = [v for v in listing.list_open_orphans() if v.uuid not in handed]
        uncertain = self.closer.list_uncertain() if left else ()
        for view in left:
            if view.is_disabled or view.naming not in uncertain:
                orphans.request(self.queue, view.naming, view.key, Cause.DRIFT)
        differ = found.out_of_place | found.behind
        return len(differ), len(found.recheck.keys() - differ)


@contextlib.contextmanager
def _stage(task: last_run.Task[Any], failures: list[str]) -> Iterator[None]:
    """Catch and record a stage's failure, so that later stages still run."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, problems.SyncError):
            LOG.exception("The audit's stage %r failed", task.name)
        failures.append(f'({task.name}) {problems.explain(error).message}')
