"""From facts about the cloud to a verdict, and what to run next."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from neutron_rp_sync.codes import AlarmCode, Finding, Level
from neutron_rp_sync.text import duration, printable, quote, some_of

# How many audits may fail to finish in a row.
_AUDITS_MISSED = 3
# Seconds. A periodic worker shows itself at least four times a minute.
_WORKER_SILENCE = 120
_COMMAND = 'openstack network agent'


class WatcherState(NamedTuple):
    """The last word of what reads a database of reports. Only OVN has one."""

    error: str | None
    age: float | None


@dataclasses.dataclass(frozen=True)
class Facts:
    audit_interval: int
    # Seconds since each of these last happened, or None if it never has.
    audit_age: float | None
    worker_age: float | None
    first_start_age: float | None
    # The host of each agent that has a code, or is stuck.
    errors: Mapping[str, Sequence[str]]
    warnings: Mapping[str, Sequence[str]]
    stuck: Sequence[str]
    watchers: Sequence[WatcherState]
    # The rest is what the last audit found.
    findings: Mapping[str, int]
    findings_truncated: bool
    confirmed_missing: int
    orphans: int
    orphan_hosts: Sequence[str]
    # By trait, the physnets that make it.
    collisions: Mapping[str, Sequence[str]]

    @property
    def audit_overdue(self) -> bool:
        # The first audit gets as long as any other.
        waited = self.audit_age
        if waited is None:
            waited = self.first_start_age or 0
        return 0 < _AUDITS_MISSED * self.audit_interval < waited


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
    """List the worst first."""
    found = [*_of_servers(facts), *_of_agents(facts), *_of_audit(facts)]
    return sorted(found, key=lambda alarm: -alarm.level.number)


def judge(alarms: Sequence[Alarm]) -> Level:
    """:param alarms: the worst first."""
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
    if facts.audit_overdue:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.AUDIT_OVERDUE,
            1,
            f'No audit has finished {_since(facts.audit_age)}; one is due '
            f'every {duration(facts.audit_interval)}.',
            'Search the log of neutron-periodic-workers for "The audit".',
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
    for error, age in facts.watchers:
        if error or (age or 0) > _WORKER_SILENCE:
            yield Alarm(
                Level.CRITICAL,
                AlarmCode.OVN_UNREADABLE,
                1,
                error or f'The OVN database has not been read {_since(age)}.',
                'Search the log of neutron-periodic-workers for "OVN".',
            )


def _of_agents(facts: Facts) -> Iterator[Alarm]:
    for code, hosts in sorted(facts.errors.items()):
        yield Alarm(
            Level.CRITICAL,
            code,
            len(hosts),
            _agents_have(hosts, f'failed with {code}'),
            f'{_COMMAND} sync list --failed --long',
        )
    if facts.stuck:
        yield Alarm(
            Level.CRITICAL,
            AlarmCode.STUCK,
            len(facts.stuck),
            _agents_have(facts.stuck, 'been pending for over ten minutes'),
            f'{_COMMAND} sync list --check',
        )
    for code, hosts in sorted(facts.warnings.items()):
        yield Alarm(
            Level.WARNING,
            code,
            len(hosts),
            _agents_have(hosts, f'the warning {code}'),
            f'{_COMMAND} sync list --warning {code} --long',
        )


def _of_audit(facts: Facts) -> Iterator[Alarm]:
    for finding in Finding:
        if not (count := facts.findings.get(finding)):
            continue
        confirmed = facts.confirmed_missing * (finding is Finding.MISSING)
        at_least = 'at least ' if facts.findings_truncated else ''
        yield Alarm(
            Level.CRITICAL if confirmed else Level.WARNING,
            AlarmCode(f'allocation_{finding}'),
            count,
            f'The audit found {at_least}'
            + _count(count, f'{finding} allocation')
            + (f', and Nova confirms {confirmed}.' if confirmed else '.'),
            f'{_COMMAND} allocation list --finding {finding}',
        )
    if facts.orphans:
        yield Alarm(
            Level.WARNING,
            AlarmCode.ORPHAN_CAPACITY,
            facts.orphans,
            f'The audit found {_count(facts.orphans, "provider")} with free '
            f'capacity and no agent, on {_name(facts.orphan_hosts)}.',
            f'{_COMMAND} provider list --orphaned',
        )
    if facts.collisions:
        clashes = '; '.join(
            ' and '.join(map(quote, physnets))
            for _, physnets in sorted(facts.collisions.items())[:3]
        )
        yield Alarm(
            Level.WARNING,
            AlarmCode.PHYSNET_COLLISION,
            len(facts.collisions),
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
