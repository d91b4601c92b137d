"""Turn facts about the cloud into alarms, each with a next step."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from neutron_rp_sync.codes import AlarmCode, Finding, Level
from neutron_rp_sync.periodic import results
from neutron_rp_sync.queue.settle_request import Backlog
from neutron_rp_sync.text import amounts, duration, printable, quote, some_of

# An audit stage is overdue after this many intervals without a success.
_AUDITS_MISSED = 3
# Seconds of silence before an alarm. A periodic worker records that it is
# running at least every 15 seconds.
_WORKER_SILENCE = 120
# Seconds for which a server may wait for its allocation without an alarm.
_LONGEST_WAIT = 600
_COMMAND = 'openstack network agent'


@dataclasses.dataclass(frozen=True)
class Counts:
    # Agents per state. A failed agent counts as failed during its retries.
    states: dict[str, int]
    # The hosts of the affected agents; by code, for errors and warnings.
    errors: dict[str, list[str]]
    warnings: dict[str, list[str]]
    stuck: list[str]
    # By ClosedReason, how many agents have their providers closed to new
    # ports.
    closed: dict[str, int]


@dataclasses.dataclass(frozen=True)
class Facts:
    agents: Counts
    disabled_providers: int
    audit_interval: int
    # Seconds since each task last succeeded, or None if it never has.
    stage_ages: Mapping[str, float | None]
    worker_age: float | None
    first_start_age: float | None
    watcher_age: float | None
    # The last result of each task.
    worker: results.SignOfLife | None
    watcher: results.WatcherResult | None
    drift: results.DriftResult | None
    capacity: results.CapacityResult | None
    allocations: results.AllocationResult | None
    backlog: Backlog = dataclasses.field(default_factory=Backlog)
    # Whether Placement refuses our user its /reshaper.
    lacks_service_role: bool = False
    # How many enabled agents there are, if none of them is alive.
    all_dead: int = 0

    @property
    def audit_age(self) -> float | None:
        """The age of the oldest stage result; None if a stage has none."""
        ages = [age for age in self.stage_ages.values() if age is not None]
        return max(ages) if 0 < len(ages) == len(self.stage_ages) else None

    @property
    def overdue_stages(self) -> list[str]:
        # A stage that has never succeeded counts from the plugin's first
        # start.
        return [
            name
            for name, age in self.stage_ages.items()
            if ((self.first_start_age or 0) if age is None else age)
            > _AUDITS_MISSED * self.audit_interval
        ]

    @property
    def has_unchecked_differences(self) -> bool:
        """Whether allocation differences have waited too long for a check.

        A difference is verified with Nova only when a second audit sees it.
        The limit is one interval shorter than for an overdue audit, because a
        fault may already be one interval old when it is first seen.
        """
        found, age = self.allocations, self.stage_ages.get('allocations') or 0
        return bool(
            found
            and len(found.seen) > len(found.verdicts)
            and age > (_AUDITS_MISSED - 1) * self.audit_interval
        )


@dataclasses.dataclass(frozen=True)
class Alarm:
    level: Level
    # An AlarmCode, or the code of an agent's error or warning.
    code: str
    count: int
    message: str
    # A command if there is one, or else what to do.
    next_step: str

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), 'level': str(self.level), 'code': str(self.code)}


def find_alarms(facts: Facts) -> list[Alarm]:
    """Return the alarms, the most severe first."""
    found = [*_of_servers(facts), *_of_agents(facts.agents, facts.all_dead)]
    found += _of_settling(facts)
    if facts.allocations:
        found += _of_allocations(facts.allocations)
    if facts.capacity:
        found += _of_capacity(facts.capacity)
    return sorted(found, key=lambda alarm: -alarm.level.number)


def judge(alarms: Sequence[Alarm]) -> Level:
    """Return the cloud's level, given its alarms with the worst first."""
    return alarms[0].level if alarms else Level.OK


def _of_servers(facts: Facts) -> Iterator[Alarm]:
    if facts.worker_age is None or facts.worker_age > _WORKER_SILENCE:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.NO_PERIODIC_WORKER,
            1,
            f'No periodic worker has been seen {_since(facts.worker_age)}, '
            'so nothing is audited.',
            'Start neutron-periodic-workers, with the same neutron.conf.',
        )
    if stages := facts.overdue_stages:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.AUDIT_OVERDUE,
            1,
            f'No audit has finished {_since(facts.audit_age)}; one is due '
            f'every {duration(facts.audit_interval)}. Left unchecked: '
            f'{", ".join(stages)}.',
            'Search the log of neutron-periodic-workers for "The audit".',
        )
    elif facts.has_unchecked_differences:
        yield Alarm(
            Level.WARNING,
            AlarmCode.AUDIT_OVERDUE,
            1,
            'An audit saw allocations differ from their ports, and no audit '
            'since has been able to check them.',
            f'{_COMMAND} allocation list',
        )
    if not facts.audit_interval:
        yield Alarm(
            Level.WARNING,
            AlarmCode.AUDIT_OFF,
            1,
            'The audit is off, so changes that others make in Placement go '
            'unnoticed.',
            'Set [rp_sync] audit_interval in neutron.conf.',
        )
    error, age = facts.watcher and facts.watcher.error, facts.watcher_age
    if error or (age or 0) > _WORKER_SILENCE:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.OVN_UNREADABLE,
            1,
            error or f'The OVN database has not been read {_since(age)}.',
            'Search the log of neutron-periodic-workers for "OVN".',
        )


def _of_agents(agents: Counts, all_dead: int) -> Iterator[Alarm]:
    if all_dead:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.NO_AGENT_ALIVE,
            all_dead,
            'No enabled agent that reports resources is alive. The fault may '
            'lie with Neutron, so no more capacity is closed.',
            'Check RabbitMQ and neutron-rpc-server, or OVN.',
        )
    for code, hosts in sorted(agents.errors.items()):
        yield Alarm(
            Level.CRITICAL,
            code,
            len(hosts),
            _agents_have(hosts, f'failed with {code}'),
            f'{_COMMAND} sync list --failed --long',
        )
    if agents.stuck:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.STUCK,
            len(agents.stuck),
            _agents_have(agents.stuck, 'been pending for over ten minutes'),
            f'{_COMMAND} sync list --check',
        )
    for code, hosts in sorted(agents.warnings.items()):
        yield Alarm(
            Level.WARNING,
            code,
            len(hosts),
            _agents_have(hosts, f'the warning {code}')
            + (
                f' Closed for that: {agents.closed[code]}.'
                if code in agents.closed
                else ''
            ),
            f'{_COMMAND} sync list --warning {code} --long',
        )


def _of_settling(facts: Facts) -> Iterator[Alarm]:
    backlog, reason = facts.backlog, printable(facts.backlog.reason or '')
    if backlog.seconds > _LONGEST_WAIT:
        yield Alarm(
            Level.WARNING,
            AlarmCode.SERVERS_WAITING,
            backlog.servers,
            f'{_count(backlog.servers, "allocation")} must still be written. '
            f'That of {quote(backlog.oldest)} has waited for '
            f'{duration(backlog.seconds)}. {reason}'.strip(),
            'Check that server, Nova and Placement.',
        )
    if facts.lacks_service_role:
        yield Alarm(
            Level.WARNING,
            AlarmCode.NO_SERVICE_ROLE,
            1,
            "Placement refuses /reshaper to Neutron's [placement] user, so a "
            'late write of an allocation could undo a migration.',
            'Give that user the service role.',
        )


def _of_allocations(found: results.AllocationResult) -> Iterator[Alarm]:
    if found.braked:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.REPAIR_NEEDED,
            found.braked,
            f'{found.braked} servers hold more than their ports need, as '
            "after a restore of Neutron's database. The audit frees nothing.",
            f'{_COMMAND} allocation repair --all --dry-run',
        )
    for finding in Finding:
        if not (count := found.counts.get(finding)):
            continue
        confirmed = found.confirmed_missing * (finding is Finding.MISSING)
        what = _count(count, f'{finding} allocation')
        if ports := found.ports.get(finding):
            what = f'{_count(count, f"{finding} port")}: {some_of(ports, 4)}'
        yield Alarm(
            Level.CRITICAL if confirmed else Level.WARNING,
            AlarmCode(f'allocation_{finding}'),
            count,
            f'The audit found {what}'
            + (f', and Nova confirms {confirmed}.' if confirmed else '.'),
            f'{_COMMAND} allocation list --finding {finding}',
        )


def _of_capacity(found: results.CapacityResult) -> Iterator[Alarm]:
    if found.oversold:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.OVERSOLD,
            len(found.oversold),
            'Ports were promised more than there is. '
            + ' '.join(
                f'{quote(each.provider_name)} lacks {amounts(each.excess)}; '
                f'move {some_of(map(quote, each.servers), 4)}.'
                for each in found.oversold[:3]
            ),
            f'{_COMMAND} provider show PROVIDER',
        )
    if found.orphans:
        yield Alarm(
            Level.WARNING,
            AlarmCode.ORPHAN_CAPACITY,
            found.orphans,
            f'The audit found {_count(found.orphans, "provider")} with free '
            'capacity and no agent, still open on '
            f'{_name(found.orphan_hosts)}.',
            f'{_COMMAND} provider list --orphaned',
        )
    if found.collisions:
        clashes = '; '.join(
            ' and '.join(map(quote, physnets))
            for _, physnets in sorted(found.collisions.items())[:3]
        )
        yield Alarm(
            Level.WARNING,
            AlarmCode.PHYSNET_COLLISION,
            len(found.collisions),
            'The audit found physnets that make the same trait, so Nova '
            f'cannot tell them apart: {clashes}.',
            f'{_COMMAND} capacity list --by-host',
        )


def _since(age: float | None) -> str:
    return 'yet' if age is None else f'for {duration(age)}'


def _count(number: int, noun: str) -> str:
    return f'{number} {noun}{"" if number == 1 else "s"}'


def _name(hosts: Sequence[str]) -> str:
    return printable(some_of(sorted(set(hosts)), 4))


def _agents_have(hosts: Sequence[str], what: str) -> str:
    verb = 'has' if len(hosts) == 1 else 'have'
    return f'{_count(len(hosts), "agent")} {verb} {what}, on {_name(hosts)}.'
