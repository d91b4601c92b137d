"""The closing pass: close dead reporters, and reopen those that are back.

A reporter is an agent or an OVN chassis. Closing it reserves its capacity, so
that Nova schedules no port where ML2 would fail to bind it.

When RabbitMQ stops, healthy agents seem to die one by one. So there are two
brakes: a pass closes only a few reporters, and none if all seem dead.
"""

import dataclasses

from oslo_log import log

from neutron_rp_sync.closing import liveness
from neutron_rp_sync.db.models import CHASSIS
from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.periodic import last_run, schedule
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.sources.all import Sources

LOG = log.getLogger(__name__)

# Seconds between passes, for the whole deployment.
INTERVAL = 10
# A pass closes at most _MOST reporters, or 1/_ONE_IN of all if that is more.
_MOST, _ONE_IN = 10, 20
# Seconds without a status from an OVN watcher after which OVN counts as
# unreadable. A working watcher stores its status every 15 seconds.
_WATCHER_SILENCE = 45


@dataclasses.dataclass(frozen=True)
class Closer:
    sources: Sources
    queue: Queue

    def run_if_due(self) -> None:
        if schedule.claim(schedule.CLOSING, INTERVAL):
            self._run()

    def list_uncertain(self) -> list[ProviderNaming]:
        """List the drivers whose unreported providers must stay open for now.

        While no reporter is alive, or OVN cannot be read, a provider may only
        seem to have lost its reporter.
        """
        if not liveness.count(self.sources.agent_types).alive:
            return self.sources.namings
        return (
            self.sources.namings_of(CHASSIS)
            if self._is_ovn_unreadable()
            else []
        )

    def _run(self) -> None:
        changes = liveness.list_changes(self.sources.agent_types)
        # Reopenings go first. They and an operator's changes are not limited.
        for key in changes.certain:
            self.queue.request(key, Cause.AGENT_STATE)
        for key in changes.watched:
            self.queue.request(key, Cause.DOUBT)
        dead = changes.dead
        if dead and self._is_ovn_unreadable():
            dead = [key for key in dead if key.source != CHASSIS]
        if dead and (fleet := liveness.count(self.sources.agent_types)).alive:
            most = max(_MOST, fleet.total // _ONE_IN)
            if len(dead) > most:
                LOG.warning(
                    '%d agents are down; closing %d now', len(dead), most
                )
            for key in dead[:most]:
                self.queue.request(key, Cause.AGENT_DEAD)

    def _is_ovn_unreadable(self) -> bool:
        if CHASSIS not in self.sources.agent_types:
            return False
        runs = last_run.read(last_run.OVN)
        watcher, age = runs.result(last_run.OVN), runs.age(last_run.OVN) or 0
        return not watcher or bool(watcher.error) or age > _WATCHER_SILENCE
