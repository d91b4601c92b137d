"""Carry out a plan under a lease, and record each provider that it settles."""

from neutron_rp_sync.model import plan, problems
from neutron_rp_sync.model.cache import Branch, Record
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.model.tree import Role
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.transport import UnknownTrait
from neutron_rp_sync.sync.lease import Lease
from neutron_rp_sync.sync.observe import Survey


class Writer:
    def __init__(self, placement: Placement, lease: Lease) -> None:
        self.writes = 0
        self._placement = placement
        self._lease = lease

    def carry_out(
        self, hypervisor: str, survey: Survey, branch: Branch
    ) -> list[problems.SyncError]:
        """Return what went wrong for single providers; the others go on."""
        if any(step.changes for step in survey.steps):
            # After the reads and before the writes: whatever a successor
            # writes from here on makes our generations conflict.
            self._lease.renew(writing_under=hypervisor)
        failures: list[problems.SyncError] = []
        existing = {provider.uuid for provider in survey.present.values()}
        for step in survey.steps:
            if step.needs_parent and step.wanted.parent not in existing:
                continue  # The parent's own failure says why.
            provider = step.before.provider
            branch.distrust(provider.uuid)
            try:
                for change in step.changes:
                    provider = self._write(provider, change)
                    existing.add(provider.uuid)
            except (problems.Stale, problems.Rejected) as failure:
                failures.append(failure)
            else:
                branch.records[provider.uuid] = _record(step, provider)
        return failures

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


def _record(step: plan.Step, provider: Provider) -> Record:
    wanted, inventories = step.wanted, step.wanted.inventories
    return Record(
        wanted.position.device,
        provider.name,
        provider.parent,
        provider.generation,
        wanted.digest,
        offered=wanted.role is Role.OFFERED,
        has_capacity=None if inventories is None else bool(inventories),
        in_use=step.warning.message if step.warning else None,
    )
