"""Carry out a plan under a lease."""

from neutron_rp_sync.codes import WarningCode
from neutron_rp_sync.model import problems, steps
from neutron_rp_sync.model.cache import ProviderCache
from neutron_rp_sync.model.outcome import Outcome
from neutron_rp_sync.model.plan import Plan
from neutron_rp_sync.model.providers import Provider, owns_trait
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.refusals import UnknownTrait
from neutron_rp_sync.sync.lease import Lease


def apply(plan: Plan, placement: Placement, lease: Lease) -> Outcome:
    """Raise nothing: the writes made before a failure must be known."""
    writer = _Writer(plan, placement, lease)
    stopped_by = plan.stopped_by
    if not stopped_by:
        try:
            writer.run_steps()
        except Exception as error:
            stopped_by = error
            writer.errors.append(problems.explain(error))
    cache = _drop_vacated(writer.cache, plan, failed=bool(writer.errors))
    in_use = [
        problems.Problem(WarningCode.CAPACITY_IN_USE, cached.in_use)
        for uuid, _, cached in cache.providers()
        if cached.in_use and uuid not in plan.disabled
    ]
    return Outcome(
        plan.digest,
        cache,
        writer.writes,
        writer.errors,
        [*plan.warnings, *in_use],
        saw_difference=any(step.changes for step in plan.steps),
        conflict=writer.conflict and not stopped_by,
        stopped_by=stopped_by,
    )


class _Writer:
    """Collects the parts of one outcome."""

    def __init__(self, plan: Plan, placement: Placement, lease: Lease) -> None:
        self._plan = plan
        self._placement = placement
        self._lease = lease
        self._existing = {provider.uuid for provider in plan.present.values()}
        self.cache = plan.cache
        self.writes: list[steps.Write] = []
        self.errors = list(plan.errors)
        self.conflict = plan.conflict

    def run_steps(self) -> None:
        if hypervisors := {
            step.wanted.position.hypervisor
            for step in self._plan.steps
            if step.changes
        }:
            # After the reads and before the writes: whatever a successor
            # writes from here on makes our generations conflict.
            self._lease.renew_to_write(hypervisors)
        failed: set[str] = set()
        for step in self._plan.steps:
            if not step.can_run(self._existing, failed):
                continue
            try:
                self._run(step)
            except (problems.Stale, problems.Rejected) as refusal:
                failed.add(step.wanted.uuid)
                self.errors.append(refusal.problem)
                self.conflict |= isinstance(refusal, problems.Stale)

    def _run(self, step: steps.Step) -> None:
        hypervisor, uuid = step.wanted.position.hypervisor, step.wanted.uuid
        self.cache = self.cache.invalidate_provider(hypervisor, uuid)
        provider = step.before.provider
        for change in step.changes:
            provider = self._write(provider, change)
            self._existing.add(uuid)
            self.writes.append(steps.Write.describe(step, change))
        self.cache = self.cache.with_provider(
            hypervisor, uuid, step.to_cached(provider)
        )

    def _write(self, provider: Provider, change: steps.Change) -> Provider:
        self._lease.check()
        try:
            return self._placement.write(provider, change)
        except UnknownTrait:
            # Once per trait and cloud, which is cheaper than asking first.
            if isinstance(change, steps.SetTraits):
                for trait in sorted(filter(owns_trait, change.traits)):
                    self._placement.define_trait(trait)
            self._lease.check()
            return self._placement.write(provider, change)


def _drop_vacated(
    cache: ProviderCache, plan: Plan, failed: bool
) -> ProviderCache:
    """Drop the hypervisors under which nothing is left to withdraw."""
    unfinished = {
        position.hypervisor
        for _, position, cached in cache.providers()
        if cached.in_use
    }
    if failed:
        unfinished.update(position.hypervisor for position in plan.present)
    dropped = plan.vacated - unfinished
    return ProviderCache(
        {k: tree for k, tree in cache.trees.items() if k not in dropped}
    )
