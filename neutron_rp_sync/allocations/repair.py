"""Repair one consumer's allocation. Nothing else here writes an allocation."""

import dataclasses
import json
from collections.abc import Sequence
from typing import NamedTuple

from oslo_log import log

from neutron_rp_sync.allocations import findings, provider_sets, repair_plan
from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.repair_plan import Case, RepairStep
from neutron_rp_sync.codes import Action
from neutron_rp_sync.db import history
from neutron_rp_sync.db import ports as port_db
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import Allocation
from neutron_rp_sync.model.guarantees import Port
from neutron_rp_sync.model.history import Event
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.refusals import InternalError
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

_CHANGED = (
    'The allocation or a port changed after the first look. Nothing was '
    'written. List the allocations again.'
)


class RepairOutcome(NamedTuple):
    steps: Sequence[RepairStep] = ()
    # Whether the steps that write were carried out.
    written: bool = False
    # What stopped the whole repair, or went wrong after it.
    error: str | None = None
    # Of what was seen, if a second look may lead to a write.
    fingerprint: str | None = None


@dataclasses.dataclass(frozen=True)
class Repairer:
    finder: Finder
    user_id: str | None
    request_id: str | None

    def look(self, uuid: str) -> RepairOutcome:
        """Say what a repair would do, and write nothing."""
        return _judge(self._read(uuid))

    def repair(self, uuid: str, fingerprint: str) -> RepairOutcome:
        """Look again, and write if the consumer is as the first look saw."""
        case = self._read(uuid)
        outcome = _judge(case)
        if not any(step.writes for step in outcome.steps):
            return outcome
        # A PUT replaces the whole allocation, so this read comes last.
        now = repair_plan.fingerprint(*self._state(uuid))
        if not fingerprint == outcome.fingerprint == now:
            return _stopped(outcome, _CHANGED)
        try:
            self.finder.allocations.replace(
                uuid, repair_plan.repaired(case.allocation, outcome.steps)
            )
        except problems.Stale:
            return _stopped(
                outcome, f'Placement refused the write. {_CHANGED}'
            )
        except (problems.PlacementDown, InternalError) as failure:
            doubt = f'It may have been written, or not. {failure}'
            self._record(outcome.steps, doubt)
            return _stopped(outcome, doubt)
        except problems.Rejected as refusal:
            return _stopped(outcome, str(refusal))
        self._record(outcome.steps)
        return RepairOutcome(outcome.steps, True, self._doubt(case))

    def _record(self, steps: Sequence[RepairStep], doubt: str = '') -> None:
        events = [
            Event(
                Action.REPAIR,
                host=step.difference.host,
                hypervisor=provider.hypervisor,
                provider_id=provider.uuid,
                provider_name=provider.name,
                before=step.difference.allocated,
                after=step.after,
                message=f'The allocation of {step.difference.consumer}. '
                f'{doubt}'.strip(),
                user_id=self.user_id,
                request_id=self.request_id,
            )
            for step in steps
            if step.writes and (provider := step.difference.provider)
        ]
        for event in events:
            LOG.info(
                'repair on %s, from %s to %s: %s',
                quote(event.provider_name),
                json.dumps(event.before),
                json.dumps(event.after),
                event.message,
            )
        history.add(events)

    def _state(self, uuid: str) -> tuple[list[Port], Allocation]:
        ports = port_db.of_devices([uuid])[uuid]
        return ports, self.finder.allocations.of_consumer(uuid)

    def _read(self, uuid: str) -> Case:
        directory = self.finder.directory
        ports, allocation = self._state(uuid)
        providers = provider_sets.widen(
            directory,
            provider_sets.of_hosts(directory, {port.host for port in ports}),
            {*allocation.resources, *(p for x in ports for p in x.providers)},
        )
        differing = [
            each.provider
            for each in findings.compare_consumer(
                providers, uuid, ports, allocation
            )
            if each.provider
        ]
        neighbours = {
            each.uuid: self.finder.allocations.on_provider(each)
            for each in differing
        }
        hosts = [each.host for each in differing]
        consumer = Inquiry(self.finder.nova, self.request_id).about(
            uuid, min(hosts, default=None), with_neighbours=True
        )
        nearby = port_db.on_hosts({*hosts, consumer.host or ''})
        return Case(
            uuid,
            consumer,
            allocation,
            ports,
            providers,
            list(providers.requests(nearby)),
            neighbours,
        )

    def _doubt(self, case: Case) -> str | None:
        """Ask Nova whether the server stayed at rest during the write."""
        after = Inquiry(self.finder.nova, self.request_id).about(case.id)
        if after == case.consumer:
            return None
        cause = after.error or 'Nova began to change the server meanwhile.'
        return (
            f'The allocation was written, but is not verified. {cause} List '
            'the allocations again.'
        )


def _judge(case: Case) -> RepairOutcome:
    if case.consumer.busy:
        return RepairOutcome(
            error=f'The server {case.consumer.busy}. Try again when it is at '
            'rest.'
        )
    if not (case.ports or case.allocation.resources):
        return RepairOutcome(
            error='It holds no allocation, and no bound port with a '
            'guarantee has this device_id.'
        )
    steps = repair_plan.plan(case)
    if case.consumer.error or all(step.not_ours for step in steps):
        return RepairOutcome(steps)
    return RepairOutcome(
        steps, fingerprint=repair_plan.fingerprint(case.ports, case.allocation)
    )


def _stopped(outcome: RepairOutcome, reason: str) -> RepairOutcome:
    return RepairOutcome(
        [
            RepairStep(step.difference, step.difference.allocated, reason)
            if step.writes
            else step
            for step in outcome.steps
        ]
    )
