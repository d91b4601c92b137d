"""Find drift across the fleet, with one query and one listing.

The audit only points. What it is sure of becomes a request; what it merely
doubts becomes a recheck, which leaves ``resources_synced`` alone until it
finds a real difference.
"""

import collections
import dataclasses
import time
from collections.abc import Iterable, Mapping

from oslo_log import log

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.db import agents, queue, schedule
from neutron_rp_sync.model import drivers, problems
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model.cache import Memory
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.sync.workers import Pool

LOG = log.getLogger(__name__)


@dataclasses.dataclass
class _Findings:
    """Agent ids, and what the listing says of them."""

    differ: set[str] = dataclasses.field(default_factory=set)
    # With the hypervisors that the recheck must look under as well.
    doubtful: dict[str, set[str]] = dataclasses.field(default_factory=dict)

    def doubt(self, agent_id: str, hypervisors: Iterable[str] = ()) -> None:
        self.doubtful.setdefault(agent_id, set()).update(hypervisors)


@dataclasses.dataclass(frozen=True)
class Audit:
    drivers: drivers.Drivers
    placement: Placement
    pool: Pool
    interval: int

    def run_if_due(self) -> None:
        if schedule.claim_audit(self.interval):
            self.run()

    def run(self) -> None:
        started = time.monotonic()
        # Our side first: a sync that runs meanwhile then looks like a moved
        # generation, and not like a provider that has gone missing.
        settled, known = self._read_fleet()
        findings = _Findings()
        try:
            listing = {p.uuid: p for p in self.placement.all_providers()}
        except problems.SyncError as error:
            LOG.warning('The audit did not finish: %s', error)
            return
        for agent_id, memory in settled.items():
            _compare(agent_id, memory, listing, known, findings)
        strays = (p for p in listing.values() if p.uuid not in known)
        self._assign(strays, findings)

        for agent_id in findings.differ:
            self.pool.wake([queue.request(agent_id, Trigger.AUDIT)])
        for agent_id, hypervisors in findings.doubtful.items():
            self.pool.wake([queue.recheck(agent_id, hypervisors)])
        LOG.info(
            'The audit is done in %.1f s: %d agents differ from Placement, '
            'and %d more will be read again',
            time.monotonic() - started,
            len(findings.differ),
            len(findings.doubtful.keys() - findings.differ),
        )

    def _read_fleet(self) -> tuple[dict[str, Memory | None], dict[str, bool]]:
        """Request what the database alone shows to be wrong.

        Return the memory of each agent that looks synced (None if we never
        synced it), and for each provider on any agent's record, whether some
        agent gave it capacity.
        """
        settled: dict[str, Memory | None] = {}
        known: dict[str, bool] = {}
        wrong = []
        for agent, sync in agents.with_syncs(self.drivers):
            for branch in sync.memory.values():
                for uuid, record in branch.records.items():
                    known[uuid] = known.get(uuid) or bool(record.has_capacity)
            beat = heartbeat.of(self.drivers, agent.fields)
            if beat is None or sync.owed:
                continue
            if not agent.resources_synced or sync.failed:
                wrong.append(agent.id)
            elif sync.digest is None:
                settled[agent.id] = None
            elif sync.digest != beat.digest:
                wrong.append(agent.id)
            else:
                settled[agent.id] = sync.memory
        for agent_id in wrong:
            self.pool.wake([queue.request(agent_id, Trigger.AUDIT)])
        return settled, known

    def _assign(self, strays: Iterable[Provider], findings: _Findings) -> None:
        """Show providers that nobody has on record to their likely agents."""
        hypervisors = collections.defaultdict(set)
        for provider in strays:
            if ours := drivers.identify(self.drivers, provider):
                driver, position = ours
                hypervisors[driver.agent_type].add(position.hypervisor)
        if not hypervisors:
            return
        for each in agents.claimants(self.drivers):
            suspected = each.report.suspected if each.report else set()
            if found := suspected & hypervisors[each.agent_type]:
                findings.doubt(each.agent_id, found)


def _compare(
    agent_id: str,
    memory: Memory | None,
    listing: Mapping[str, Provider],
    known: Mapping[str, bool],
    findings: _Findings,
) -> None:
    if memory is None:
        findings.doubt(agent_id)
        return
    for branch in memory.values():
        if branch.root_uuid:
            root = listing.get(branch.root_uuid)
            if root is None or root.name != branch.root_name:
                findings.doubt(agent_id)
        for uuid, record in branch.records.items():
            provider = listing.get(uuid)
            if record.offered and not (
                provider and record.stands_as(provider)
            ):
                findings.differ.add(agent_id)
            elif (
                record.in_use
                or not (provider and record.unmoved(provider))
                # Its capacity was left to a peer that is gone.
                or (record.has_capacity is None and not known[uuid])
            ):
                findings.doubt(agent_id)
