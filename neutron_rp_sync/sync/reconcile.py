"""One attempt: stored request, report, wanted tree, plan, Placement, result.

An event only says "look at this agent". Everything is read afresh here.
"""

import dataclasses
import functools
import time

import tenacity
from oslo_log import log

from neutron_rp_sync.codes import Trigger, WarningCode
from neutron_rp_sync.db import agents, queue
from neutron_rp_sync.model import advice, problems, report
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model.cache import Branch
from neutron_rp_sync.model.drivers import Drivers
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches
from neutron_rp_sync.sync import journal, scope
from neutron_rp_sync.sync.apply import Writer
from neutron_rp_sync.sync.lease import Lease
from neutron_rp_sync.sync.observe import HypervisorNotFound, Survey, Surveyor

LOG = log.getLogger(__name__)

_ROUNDS = 8


@dataclasses.dataclass(frozen=True)
class Reconciler:
    drivers: Drivers
    placement: Placement
    near_matches: NearMatches
    lease_time: int

    def sync(self, agent_id: str) -> list[queue.Owed]:
        """Make one attempt if one is owed. Return what is owed after it."""
        since = time.monotonic()
        claim = queue.claim(agent_id, self.lease_time)
        if claim is None:
            return []
        try:
            with Lease(claim, self.lease_time, since) as lease:
                writer = Writer(self.placement, lease)
                attempt = _Attempt(self, claim, writer)
                result = attempt.run()
                owed = [queue.recheck(peer) for peer in attempt.disturbed]
                owed.append(queue.finish(claim, result, self.drivers))
        except queue.LeaseLost:
            LOG.debug('The sync of agent %s is no longer ours', agent_id)
            return []
        journal.finished(claim, result, writer.writes, attempt.crash)
        return [work for work in owed if work]

    def surveyor(self, agent: agents.Agent, trigger: Trigger) -> Surveyor:
        find_peers = functools.partial(agents.peers, self.drivers, agent)
        return Surveyor(self.placement, self.near_matches, find_peers, trigger)


class _Attempt:
    def __init__(
        self,
        reconciler: Reconciler,
        claim: queue.Claim,
        writer: Writer,
    ) -> None:
        self.crash: Exception | None = None
        # Agents on the same hypervisors, for which this may change things.
        self.disturbed: set[str] = set()
        self._drivers = reconciler.drivers
        self._claim = claim
        self._requested = not claim.quiet
        self._surveyor = reconciler.surveyor(claim.agent, claim.trigger)
        self._writer = writer
        self._digest: str | None = None
        self._failures: list[problems.SyncError] = []
        self._errors: list[problems.Problem] = []
        self._warnings: list[problems.Problem] = []

    def _round(self, agent: agents.Agent) -> None:
        """Read both sides, and write the difference."""
        self._errors, self._failures = [], []
        beat = heartbeat.of(self._drivers, agent.fields)
        self._digest = beat.digest if beat else None
        if beat is None:
            return
        reported = report.parse(beat)
        self._errors.extend(reported.errors)
        self._warnings = advice.about(reported)
        memory, surveys = self._claim.memory, {}
        for hypervisor in scope.hypervisors(reported, memory):
            branch = memory.setdefault(hypervisor, Branch())
            try:
                survey = self._surveyor.survey(reported, hypervisor, branch)
            except (
                HypervisorNotFound,
                problems.Rejected,
                problems.Stale,
            ) as e:
                self._failures.append(e)
                continue
            surveys[hypervisor] = survey
            self._errors.extend(survey.errors)
            scope.forget_providers(branch, reported, survey)
            self._write(hypervisor, survey, branch)
        failed = bool(self._errors or self._failures)
        scope.forget_hypervisors(memory, reported, surveys, failed)

    def _write(self, hypervisor: str, survey: Survey, branch: Branch) -> None:
        before = self._writer.writes
        try:
            self._failures += self._writer.carry_out(
                hypervisor, survey, branch
            )
        finally:
            wrote = self._writer.writes > before
            peers = survey.peers
            if wrote and survey.present:
                # Afresh: one may have come, and found all well, as we wrote.
                peers = self._surveyor.find_peers(hypervisor)
            # For anything less than a write that went through or a new
            # report, two failing agents would wake each other for ever.
            if wrote or (
                self._requested and self._digest != self._claim.digest
            ):
                self.disturbed.update(peer.agent_id for peer in peers)

    def run(self) -> queue.Result | None:
        """Return None if the agent no longer takes part."""
        try:
            self._rounds()
        except problems.PlacementDown as down:
            self._failures.append(down)
        except queue.LeaseLost:
            raise
        except Exception as error:
            self.crash = error
            self._errors.append(problems.internal_error(error))
        errors = self._errors + [failure.problem for failure in self._failures]
        if self._digest is None and not errors:
            return None
        in_use = [
            problems.Problem(WarningCode.CAPACITY_IN_USE, record.in_use)
            for branch in self._claim.memory.values()
            for record in branch.records.values()
            if record.in_use
        ]
        return queue.Result(
            errors,
            self._warnings + in_use,
            self._digest,
            self._claim.memory,
            self._surveyor.saw_difference,
        )

    @tenacity.retry(
        retry=tenacity.retry_if_result(bool),
        stop=tenacity.stop_after_attempt(_ROUNDS),
        wait=tenacity.wait_random_exponential(0.02, max=1),
        # The conflicts of the last round stand as its errors.
        retry_error_callback=lambda state: True,
    )
    def _rounds(self) -> bool:
        """Make a round, and tell whether a conflict calls for another."""
        agent: agents.Agent | None = self._claim.agent
        if self._failures:
            # Start over from the newest report, and look more widely.
            agent = agents.get(self._claim.agent.id)
            self._surveyor.thorough = True
        if agent is None:
            raise queue.LeaseLost
        self._round(agent)
        return any(isinstance(each, problems.Stale) for each in self._failures)
