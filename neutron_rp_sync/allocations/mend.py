"""Mend one consumer's findings, for the audit or for an operator."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from neutron_lib import context

from neutron_rp_sync.allocations import (
    findings,
    profiles,
    provider_sets,
    repair_plan,
)
from neutron_rp_sync.allocations.finder import Finder, read_unmet
from neutron_rp_sync.allocations.repair_plan import Case, RepairStep
from neutron_rp_sync.allocations.writer import Rewrite, Writer
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.model import problems
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.refusals import InternalError
from neutron_rp_sync.queue.settle_request import SettleRequest

_CHANGED = (
    'The allocation or a port changed after the dry run. Nothing was '
    'written. List the allocations again.'
)


class RepairOutcome(NamedTuple):
    steps: Sequence[RepairStep] = ()
    # Whether the steps that write were carried out.
    written: bool = False
    # What stopped the whole repair, or went wrong after it.
    error: str | None = None
    # A digest of what a dry run saw. The repair must present it.
    fingerprint: str | None = None


@dataclasses.dataclass(frozen=True)
class Mender:
    finder: Finder
    inquiry: Inquiry

    def read(self, uuid: str, named: bool = False) -> Case:
        """:param named: whether an operator has named this consumer."""
        allocation = self.finder.allocations.of_consumer(uuid)
        ports = port_db.of_devices([uuid], plain=True)[uuid]
        providers = provider_sets.around(
            self.finder.directory,
            {port.host for port in ports},
            {*allocation.resources, *(p for x in ports for p in x.providers)},
        )
        unmet = read_unmet(providers, ports)
        pairs = findings.pair_consumer(
            providers, uuid, ports, allocation, unmet
        )
        # Another project's port may cover up a leak.
        mixed = any(port.project_id != allocation.project_id for port in ports)
        differing = [
            d.provider for d in pairs if d.provider and (d.differs or mixed)
        ]
        allocations = {
            each.uuid: self.finder.allocations.on_provider(each.provider)
            for each in differing
        }
        hosts = {each.host for each in differing}
        # Before we free what is no server, look among all hosts' migrations.
        source = None if named else min(hosts, default=None)
        consumer = self.inquiry.about(uuid, source, with_neighbours=True)
        requests = providers.requests(
            port_db.on_hosts({*hosts, consumer.host or ''})
        )
        return Case(
            uuid,
            consumer,
            allocation,
            ports,
            providers,
            requests,
            allocations,
            unmet,
        )

    def carry_out(
        self,
        case: Case,
        steps: Sequence[RepairStep],
        request: SettleRequest,
        seen: str,
    ) -> RepairOutcome:
        """Write the steps, if the consumer still has the fingerprint seen."""
        outcome = judge(case, steps)
        writing = [step for step in outcome.steps if step.writes]
        if not writing:
            return outcome
        # An attach or a detach may have ended just before Nova was asked.
        ports = port_db.of_devices([case.id], plain=True)[case.id]
        now = repair_plan.fingerprint(ports, case.allocation)
        if not seen == now == outcome.fingerprint:
            return _stop(steps, _CHANGED)
        views = [v for step in writing if (v := step.difference.provider)]
        roots = {v.provider.root for v in views} & {*case.allocation.resources}
        wanted = {str(s.difference.provider_id): s.after for s in writing}
        try:
            Writer(self.finder.allocations, case.providers.ours).write(
                min(map(str, roots), default=None),
                [Rewrite(case.id, case.allocation, wanted, request)],
            )
        except (problems.PlacementDown, InternalError) as failure:
            return _stop(steps, f'It may have been written, or not. {failure}')
        except problems.Stale:
            return _stop(steps, f'Placement refused the write. {_CHANGED}')
        except problems.Rejected as refusal:
            return _stop(steps, str(refusal))
        new = profiles.rewrite(
            context.get_admin_context(), repair_plan.list_names(case, writing)
        )
        changed = profiles.write(new, revises=True)
        self.inquiry.report_changed((case.id, port.id) for port, _ in new)
        doubt = changed and (
            f'The allocation was written, but the port {changed[0].id} '
            'changed meanwhile. List the allocations again.'
        )
        return RepairOutcome(steps, True, doubt or None)


def judge(case: Case, steps: Sequence[RepairStep]) -> RepairOutcome:
    """Say what a repair would do, or why it cannot even begin."""
    if case.consumer.busy:
        return RepairOutcome(
            error=f'The server {case.consumer.busy}. Try again when it is at '
            'rest.'
        )
    if not (any(p.groups for p in case.ports) or case.allocation.resources):
        return RepairOutcome(
            error='It holds no allocation, and no bound port with a '
            'guarantee has this device_id.'
        )
    if case.consumer.error or all(step.not_ours for step in steps):
        return RepairOutcome(steps)
    return RepairOutcome(steps, fingerprint=case.fingerprint)


def _stop(steps: Sequence[RepairStep], reason: str) -> RepairOutcome:
    return RepairOutcome(
        [
            RepairStep(step.difference, step.difference.allocated, reason)
            if step.writes
            else step
            for step in steps
        ]
    )
