"""Write a plan to Placement, while holding the lease on the agent's sync."""

from neutron_rp_sync.codes import WarningCode
from neutron_rp_sync.model import changes, problems
from neutron_rp_sync.model.providers import Provider, owns_trait
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.refusals import UnknownTrait
from neutron_rp_sync.queue.lease import Lease
from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.reporters.outcome import Outcome, Write
from neutron_rp_sync.sync import steps
from neutron_rp_sync.sync.plan import Plan


def apply(plan: Plan, placement: Placement, lease: Lease) -> Outcome:
    """Make the plan's writes, and return the outcome.

    Never raises, so that the caller can record the writes that were made
    before a failure.
    """
    writer = _Writer(plan, placement, lease)
    stopped_by = plan.stopped_by
    if not stopped_by:
        try:
            writer.run_steps()
        except Exception as error:
            stopped_by = error
            writer.errors.append(problems.explain(error))
    last_written = _drop_vacated(
        writer.last_written, plan, failed=bool(writer.errors)
    )
    in_use = [
        problems.Problem(WarningCode.CAPACITY_IN_USE, record.in_use)
        for uuid, _, record in last_written.providers()
        if record.in_use and uuid not in plan.disabled
    ]
    return Outcome(
        plan.digest,
        last_written,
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
        self.last_written = plan.last_written
        self.writes: list[Write] = []
        self.errors = list(plan.errors)
        self.conflict = plan.conflict

    def run_steps(self) -> None:
        if hypervisors := {
            step.wanted.key.hypervisor
            for step in self._plan.steps
            if step.changes
        }:
            # Confirm the lease between the reads and the writes. If another
            # worker takes over after this, its writes move the generations
            # that we read, so our writes conflict instead of undoing them.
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
        hypervisor, uuid = step.wanted.key.hypervisor, step.wanted.uuid
        self.last_written = self.last_written.invalidate_provider(
            hypervisor, uuid
        )
        provider = step.before.provider
        for change in step.changes:
            provider = self._write(provider, change)
            self._existing.add(uuid)
            self.writes.append(step.describe(change))
        self.last_written = self.last_written.with_provider(
            hypervisor, uuid, step.to_record(provider)
        )

    def _write(self, provider: Provider, change: changes.Change) -> Provider:
        self._lease.check()
        try:
            return self._placement.write(provider, change)
        except UnknownTrait:
            # Define the traits only after Placement rejects one. That happens
            # once per trait in a cloud, so it is cheaper than checking first.
            if isinstance(change, changes.SetTraits):
                for trait in sorted(filter(owns_trait, change.traits)):
                    self._placement.define_trait(trait)
            self._lease.check()
            return self._placement.write(provider, change)


def _drop_vacated(
    last_written: LastWritten, plan: Plan, failed: bool
) -> LastWritten:
    """Forget the vacated hypervisors that have no capacity left to remove."""
    unfinished = {
        key.hypervisor
        for _, key, record in last_written.providers()
        if not record.is_settled
    }
    if failed:
        unfinished.update(key.hypervisor for key in plan.present)
    dropped = plan.vacated - unfinished
    return LastWritten(
        {k: tree for k, tree in last_written.trees.items() if k not in dropped}
    )
