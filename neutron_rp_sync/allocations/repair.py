"""Repair or place one consumer. Nothing else here writes an allocation."""

import collections
import dataclasses
import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from oslo_log import log

from neutron_rp_sync.allocations import (
    findings,
    profiles,
    provider_sets,
    repair_plan,
)
from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.repair_plan import Case, RepairStep
from neutron_rp_sync.codes import Action
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.history import store as history
from neutron_rp_sync.history.event import Event
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import Allocation
from neutron_rp_sync.model.providers import Inventories, Provider
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.refusals import InternalError
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.text import quote, some_of

LOG = log.getLogger(__name__)

# A sync that reserves may change a provider between our read and our write.
_TRIES = 4
_CHANGED = (
    'The allocation or a port changed after the first look. Nothing was '
    'written. List the allocations again.'
)


class _Stopped(Exception):
    """Its argument says why the steps were not carried out."""


class RepairOutcome(NamedTuple):
    steps: Sequence[RepairStep] = ()
    # Whether the steps that write were carried out.
    written: bool = False
    # What stopped the whole repair, or went wrong after it.
    error: str | None = None
    # Of what was seen, if a second look may lead to a write.
    fingerprint: str | None = None
    # Whether a write failed, or met a change.
    stopped: bool = False


@dataclasses.dataclass(frozen=True)
class Repairer:
    finder: Finder
    queue: Queue
    user_id: str | None = None
    request_id: str | None = None

    def look(self, uuid: str, named: bool) -> RepairOutcome:
        """Say what a repair would do, and write nothing."""
        case = self._read(uuid, named)
        return _judge(case, repair_plan.plan(case, named))

    def repair(
        self, uuid: str, named: bool, fingerprint: str
    ) -> RepairOutcome:
        """Look again, and write if the consumer is as the first look saw."""
        case = self._read(uuid, named)
        outcome = _judge(case, repair_plan.plan(case, named))
        if fingerprint != outcome.fingerprint:
            return _stop(outcome, _CHANGED)
        return self._carry_out(case, outcome, Action.REPAIR)

    def place(self, uuid: str, admitted: Collection[str]) -> RepairOutcome:
        """Allocate what a server's ports have gained. It frees nothing."""
        case = self._read(uuid)
        outcome = _judge(case, repair_plan.plan_placing(case, admitted))
        return self._carry_out(case, outcome, Action.PLACE)

    def _carry_out(
        self, case: Case, outcome: RepairOutcome, action: Action
    ) -> RepairOutcome:
        steps = [step for step in outcome.steps if step.writes]
        if not steps:
            return outcome
        try:
            self._write(case, steps, action)
            self._record(steps, action)
            doubt = _name_providers(steps) or self._ask_again(case)
        except _Stopped as reason:
            return _stop(outcome, str(reason))
        finally:
            # Also after a failure: we may have lowered a reservation.
            written = filter(
                None, (step.difference.provider for step in steps)
            )
            reserve(self.queue, written)
        return RepairOutcome(outcome.steps, True, doubt)

    def _write(
        self, case: Case, steps: Sequence[RepairStep], action: Action
    ) -> None:
        allocation = repair_plan.repaired(case.allocation, steps)
        expected = repair_plan.fingerprint(case.ports, case.allocation)
        refusal, refused_at = '', None
        for _ in range(_TRIES):
            generations, room = self._make_room(case, steps)
            # A write replaces the whole allocation, so this read comes last.
            if repair_plan.fingerprint(*self._state(case.id)) != expected:
                raise _Stopped(
                    f'Placement refused the write. {_CHANGED}'
                    if refusal
                    else _CHANGED
                )
            if generations == refused_at:
                break
            try:
                if allocation != case.allocation:
                    self.finder.allocations.replace(case.id, allocation, room)
                return
            except (problems.PlacementDown, InternalError) as failure:
                doubt = f'It may have been written, or not. {failure}'
                self._record(steps, action, doubt)
                raise _Stopped(doubt) from None
            except (problems.Stale, problems.Rejected) as error:
                refusal, refused_at = str(error), generations
        raise _Stopped(refusal)

    def _make_room(
        self, case: Case, steps: Sequence[RepairStep]
    ) -> tuple[list[int], dict[Provider, Inventories]]:
        """Return the providers' generations, and the inventories to write."""
        generations, room = [], {}
        for step in steps:
            provider = step.difference.provider
            if provider and step.added:
                now = self.finder.directory.placement.read_whole(
                    provider.provider
                )
                generations.append(now.provider.generation)
                new = repair_plan.make_room(
                    now, step.added, provider.inventories
                )
                if new != now.inventories:
                    room[now.provider] = new
        return generations, room

    def _record(
        self, steps: Sequence[RepairStep], action: Action, doubt: str = ''
    ) -> None:
        events = [
            Event(
                action,
                host=step.difference.host,
                hypervisor=provider.key.hypervisor,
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
            if (provider := step.difference.provider)
        ]
        for event in events:
            LOG.info(
                '%s on %s, from %s to %s: %s',
                action,
                quote(event.provider_name),
                json.dumps(event.before),
                json.dumps(event.after),
                event.message,
            )
        history.add(events)

    def _state(self, uuid: str) -> tuple[list[Port], Allocation]:
        ports = port_db.of_devices([uuid], plain=True)[uuid]
        return ports, self.finder.allocations.of_consumer(uuid)

    def _read(self, uuid: str, named: bool = False) -> Case:
        ports, allocation = self._state(uuid)
        providers = provider_sets.around(
            self.finder.directory,
            {port.host for port in ports},
            {*allocation.resources, *(p for x in ports for p in x.providers)},
        )
        pairs = findings.pair_consumer(providers, uuid, ports, allocation)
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
        consumer = Inquiry(self.finder.nova, self.request_id).about(
            uuid, source, with_neighbours=True
        )
        requests = providers.requests(
            port_db.on_hosts({*hosts, consumer.host or ''})
        )
        return Case(
            uuid, consumer, allocation, ports, providers, requests, allocations
        )

    def _ask_again(self, case: Case) -> str | None:
        """Ask Nova whether the server stayed at rest during the write."""
        after = Inquiry(self.finder.nova, self.request_id).about(case.id)
        if after == case.consumer:
            return None
        cause = after.error or 'Nova began to change the server meanwhile.'
        return (
            f'The allocation was written, but is not verified. {cause} List '
            'the allocations again.'
        )


def reserve(queue: Queue, carriers: Iterable[ProviderView]) -> None:
    """Have the syncs of these providers work out their reservations anew."""
    keys = {each.reporter.key for each in carriers if each.reporter}
    for key in sorted(keys):
        queue.request(key, Cause.HIDDEN_CHANGE)


def _name_providers(steps: Sequence[RepairStep]) -> str | None:
    """Write the ports' profiles. Say which of them changed meanwhile."""
    by_port = collections.defaultdict(list)
    for step in steps:
        for request in step.difference.requests if step.places else ():
            by_port[request.port.id].append(request)
    changed = [
        port_id
        for port_id, requests in by_port.items()
        if not profiles.name_providers(
            requests[0].port,
            {
                name: str(r.provider_id)
                for r in requests
                for name in r.resources
            },
            [request.named for request in requests],
        )
    ]
    if not changed:
        return None
    return (
        f'The allocation was written, but the port {some_of(changed)} changed '
        'meanwhile. List the allocations again.'
    )


def _judge(case: Case, steps: Sequence[RepairStep]) -> RepairOutcome:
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
    return RepairOutcome(
        steps, fingerprint=repair_plan.fingerprint(case.ports, case.allocation)
    )


def _stop(outcome: RepairOutcome, reason: str) -> RepairOutcome:
    if not any(step.writes for step in outcome.steps):
        return outcome
    return RepairOutcome(
        [
            RepairStep(step.difference, step.difference.allocated, reason)
            if step.writes
            else step
            for step in outcome.steps
        ],
        stopped=True,
    )
