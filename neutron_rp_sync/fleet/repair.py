"""Repair one consumer's allocation. Nothing else here writes an allocation."""

import dataclasses
import json
from collections.abc import Sequence
from typing import NamedTuple

from oslo_log import log

from neutron_rp_sync.codes import Action
from neutron_rp_sync.db import history
from neutron_rp_sync.db import ports as port_db
from neutron_rp_sync.fleet import supplies
from neutron_rp_sync.fleet.allocations import Finder
from neutron_rp_sync.model import findings, problems, repair
from neutron_rp_sync.model.consumers import Allocation, Consumer, Kind
from neutron_rp_sync.model.findings import Difference
from neutron_rp_sync.model.guarantees import Port
from neutron_rp_sync.model.history import Event
from neutron_rp_sync.model.repair import Case, Step
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.refusals import InternalError
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

_CHANGED = (
    'The allocation or a port changed after the first look. Nothing was '
    'written. List the allocations again.'
)


class Outcome(NamedTuple):
    steps: Sequence[Step] = ()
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

    def look(self, uuid: str) -> Outcome:
        """Say what a repair would do, and write nothing."""
        return _judge(self._read(uuid))

    def repair(self, uuid: str, fingerprint: str) -> Outcome:
        """Look again, and write if the consumer is as the first look saw."""
        case = self._read(uuid)
        outcome = _judge(case)
        if not any(step.writes for step in outcome.steps):
            return outcome
        # A PUT replaces the whole allocation, so this read comes last.
        now = repair.fingerprint(*self._state(uuid))
        if not fingerprint == outcome.fingerprint == now:
            return _stopped(outcome, _CHANGED)
        try:
            self.finder.allocations.replace(
                uuid, repair.repaired(case.allocation, outcome.steps)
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
        return Outcome(outcome.steps, True, self._doubt(case))

    def _record(self, steps: Sequence[Step], doubt: str = '') -> None:
        events = [
            Event(
                Action.REPAIR,
                host=step.difference.host,
                hypervisor=supplier.hypervisor,
                provider_id=supplier.uuid,
                provider_name=supplier.provider.name,
                before=step.difference.allocated,
                after=step.after,
                message=f'The allocation of {step.difference.consumer}. '
                f'{doubt}'.strip(),
                user_id=self.user_id,
                request_id=self.request_id,
            )
            for step in steps
            if step.writes and (supplier := step.difference.supplier)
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
        supply = supplies.widen(
            directory,
            supplies.of_hosts(directory, {port.host for port in ports}),
            {*allocation.resources, *(p for x in ports for p in x.providers)},
        )
        suppliers = [
            each.supplier
            for each in findings.compare_consumer(
                supply, uuid, ports, allocation
            )
            if each.supplier
        ]
        held = {
            each.uuid: self.finder.allocations.on_provider(each)
            for each in suppliers
        }
        neighbours = port_db.near(held) if held else []
        leaks = [
            each
            for each in findings.compare(
                supply, findings.demands_of_servers(supply, neighbours), held
            )
            if each.surplus and each.consumer != uuid
        ]
        inquiry = Inquiry(self.finder.nova, self.request_id)
        consumer = inquiry.about(
            uuid, suppliers[0].host if suppliers else None
        )
        return Case(
            uuid,
            consumer,
            allocation,
            ports,
            supply,
            list(supply.demands(neighbours)),
            held,
            [each for each in leaks if _shares(inquiry, each, consumer)],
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


def _shares(inquiry: Inquiry, leak: Difference, server: Consumer) -> bool:
    """Tell whether a leak may be that of a server of the same project."""
    if server.kind is not Kind.SERVER or server.busy:
        return False
    other = inquiry.about(leak.consumer, server.host)
    return other.kind is Kind.UNVERIFIED or (
        other.kind is Kind.SERVER
        and other.project_id == server.project_id
        and findings.is_fault(leak, dataclasses.replace(other, busy=None))
    )


def _judge(case: Case) -> Outcome:
    if case.consumer.busy:
        return Outcome(
            error=f'The server {case.consumer.busy}. Try again when it is at '
            'rest.'
        )
    if not (case.ports or case.allocation.resources):
        return Outcome(
            error='It holds no allocation, and no bound port with a '
            'guarantee has this device_id.'
        )
    steps = repair.plan(case)
    if case.consumer.error or all(step.not_ours for step in steps):
        return Outcome(steps)
    return Outcome(
        steps, fingerprint=repair.fingerprint(case.ports, case.allocation)
    )


def _stopped(outcome: Outcome, reason: str) -> Outcome:
    return Outcome(
        [
            Step(step.difference, step.difference.allocated, reason)
            if step.writes
            else step
            for step in outcome.steps
        ]
    )
