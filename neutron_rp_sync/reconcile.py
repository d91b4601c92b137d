"""One attempt: stored request, report, wanted tree, plan, Placement, result.

An event only says "look at this agent". Everything is read afresh here.
"""

import dataclasses
import functools
import time
from collections.abc import Iterable

import tenacity
from oslo_log import log

from neutron_rp_sync import (
    advice,
    heartbeat,
    journal,
    memory,
    plan,
    problems,
    report,
    tree,
)
from neutron_rp_sync.codes import Trigger, WarningCode
from neutron_rp_sync.db import agents, queue
from neutron_rp_sync.drivers import Drivers
from neutron_rp_sync.lease import Lease
from neutron_rp_sync.near_matches import NearMatches
from neutron_rp_sync.placement import Placement
from neutron_rp_sync.providers import Provider
from neutron_rp_sync.survey import HypervisorNotFound, Survey, Surveyor
from neutron_rp_sync.transport import UnknownTrait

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
                attempt = _Attempt(self, claim, lease)
                result = attempt.run()
                owed = [queue.recheck(peer) for peer in attempt.disturbed]
                owed.append(queue.finish(claim, result, self.drivers))
        except queue.LeaseLost:
            LOG.debug('The sync of agent %s is no longer ours', agent_id)
            return []
        journal.finished(claim, result, attempt.writes, attempt.crash)
        return [work for work in owed if work]

    def surveyor(
        self,
        agent: agents.Agent,
        *,
        thorough: bool,
        manual: bool,
        retry: bool = False,
    ) -> Surveyor:
        find_peers = functools.partial(agents.peers, self.drivers, agent)
        return Surveyor(
            self.placement,
            self.near_matches,
            find_peers,
            thorough,
            manual,
            retry,
        )


class _Attempt:
    def __init__(
        self, reconciler: Reconciler, claim: queue.Claim, lease: Lease
    ) -> None:
        self.writes = 0
        self.crash: Exception | None = None
        # Agents on the same hypervisors, for which this may change things.
        self.disturbed: set[str] = set()
        self._reconciler = reconciler
        self._placement = reconciler.placement
        self._claim = claim
        self._lease = lease
        self._agent = claim.agent
        self._memory = claim.memory
        self._requested = not claim.quiet
        self._surveyor: Surveyor | None = None
        self._digest: str | None = None
        self._errors: list[problems.Problem] = []
        self._warnings: list[problems.Problem] = []
        self._conflicts: list[problems.Problem] = []

    def run(self) -> queue.Result | None:
        """Return None if the agent no longer takes part."""
        try:
            for round_ in tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(problems.Stale),
                stop=tenacity.stop_after_attempt(_ROUNDS),
                wait=tenacity.wait_random_exponential(0.02, max=1),
                reraise=True,
            ):
                with round_:
                    self._round(again=round_.retry_state.attempt_number > 1)
        except problems.Stale:
            self._errors.extend(self._conflicts)
        except problems.PlacementDown as down:
            self._errors.append(down.problem)
        except queue.LeaseLost:
            raise
        except Exception as error:
            self.crash = error
            self._errors.append(problems.internal_error(error))
        if self._digest is None and not self._errors:
            return None
        in_use = [
            problems.Problem(WarningCode.CAPACITY_IN_USE, record.in_use)
            for branch in self._memory.values()
            for record in branch.records.values()
            if record.in_use
        ]
        planned = self._surveyor.planned if self._surveyor else []
        return queue.Result(
            self._errors,
            self._warnings + in_use,
            self._digest,
            self._memory,
            saw_difference=any(step.changes for step in planned),
        )

    def _round(self, again: bool) -> None:
        """Read both sides, and write the difference."""
        self._errors, self._conflicts = [], []
        if again:
            agent = agents.get(self._agent.id)
            if agent is None:
                raise queue.LeaseLost
            self._agent = agent
        beat = heartbeat.of(self._reconciler.drivers, self._agent.fields)
        self._digest = beat.digest if beat else None
        if beat is None:
            return
        reported = report.parse(beat)
        self._errors.extend(reported.errors)
        self._warnings = advice.about(reported)
        trigger = self._claim.trigger
        surveyor = self._surveyor = self._reconciler.surveyor(
            self._agent,
            thorough=again or trigger is Trigger.MANUAL,
            manual=trigger is Trigger.MANUAL,
            retry=trigger is Trigger.RETRY,
        )
        surveys = {}
        for hypervisor in scope(reported, self._memory):
            branch = self._memory.setdefault(hypervisor, memory.Branch())
            try:
                survey = surveyor.survey(reported, hypervisor, branch)
            except (HypervisorNotFound, problems.Rejected) as error:
                self._errors.append(error.problem)
            except problems.Stale as stale:
                self._conflicts.append(stale.problem)
            else:
                self._errors.extend(survey.errors)
                _forget_providers(branch, survey, reported)
                writes = self.writes
                try:
                    self._carry_out(hypervisor, branch, survey)
                finally:
                    self._note_peers(hypervisor, survey, self.writes > writes)
                surveys[hypervisor] = survey
        if self._conflicts:
            raise problems.Stale(self._conflicts[0])
        self._forget_hypervisors(reported, surveys)

    def _note_peers(
        self, hypervisor: str, survey: Survey, wrote: bool
    ) -> None:
        """Only a write that went through, or a new report, disturbs a peer.

        Anything less, and two failing agents would wake each other for ever.
        """
        peers = survey.peers
        if wrote and survey.present:
            # Afresh: one may have come, and found all well, as we wrote.
            peers = agents.peers(
                self._reconciler.drivers, self._agent, hypervisor
            )
        if wrote or (self._requested and self._digest != self._claim.digest):
            self.disturbed.update(peer.agent_id for peer in peers)

    def _carry_out(
        self, hypervisor: str, branch: memory.Branch, survey: Survey
    ) -> None:
        if any(step.changes for step in survey.steps):
            # After the reads and before the writes: whatever a successor
            # writes from here on makes our generations conflict.
            self._lease.renew(writing_under=hypervisor)
        existing = {provider.uuid for provider in survey.present.values()}
        for step in survey.steps:
            wanted = step.wanted
            if step.needs_parent and wanted.parent not in existing:
                continue  # The parent's own failure is on record.
            branch.distrust(wanted.uuid)
            provider = step.before.provider
            try:
                for change in step.changes:
                    provider = self._write(provider, change)
                    existing.add(provider.uuid)
            except problems.Stale as stale:
                self._conflicts.append(stale.problem)
            except problems.Rejected as rejected:
                self._errors.append(rejected.problem)
            else:
                branch.records[wanted.uuid] = memory.Record(
                    wanted.position.device,
                    provider.name,
                    provider.parent,
                    provider.generation,
                    wanted.digest,
                    offered=wanted.role is tree.Role.OFFERED,
                    has_capacity=(
                        None
                        if wanted.inventories is None
                        else bool(wanted.inventories)
                    ),
                    in_use=step.warning.message if step.warning else None,
                )

    def _write(self, provider: Provider, change: plan.Change) -> Provider:
        self._lease.check()
        try:
            written = self._placement.apply(provider, change)
        except UnknownTrait:
            # Once per trait and cloud, which is cheaper than asking first.
            if isinstance(change, plan.SetTraits):
                for trait in sorted(filter(plan.owns_trait, change.traits)):
                    self._lease.check()
                    self._placement.define_trait(trait)
            self._lease.check()
            written = self._placement.apply(provider, change)
        self.writes += 1
        return written

    def _forget_hypervisors(
        self, reported: report.Report, surveys: dict[str, Survey]
    ) -> None:
        """Stop looking where nothing of this agent's is left to withdraw."""
        for hypervisor, survey in surveys.items():
            if hypervisor in reported.required:
                continue
            records = self._memory[hypervisor].records.values()
            unfinished = self._errors or any(r.in_use for r in records)
            if not survey.present or not (
                unfinished or hypervisor in reported.suspected
            ):
                del self._memory[hypervisor]


def scope(reported: report.Report, known: Iterable[str]) -> list[str]:
    """List the hypervisors to look under, those with capacity first."""
    required = reported.required
    return sorted(required) + sorted(set(known) - required)


def _forget_providers(
    branch: memory.Branch, survey: Survey, reported: report.Report
) -> None:
    """Drop the records of what is gone, or has become a peer's."""
    kept = {
        provider.uuid
        for position, provider in survey.present.items()
        if provider.uuid in survey.decided or reported.holds(position)
    }
    for uuid in branch.records.keys() - kept:
        del branch.records[uuid]
