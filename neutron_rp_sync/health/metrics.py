"""The health of the cloud as gauges. No label holds a host or a UUID."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from neutron_rp_sync.codes import ErrorCode, WarningCode
from neutron_rp_sync.health import rules

Gauge = dict[str, Any]
Labels = Mapping[str, str]

_AMOUNTS = {
    'capacity': 'Capacity in Placement, in the unit of the resource class.',
    'used': 'What is allocated, in the unit of the resource class.',
    'free': 'What new ports can take, in the unit of the resource class.',
    'largest_free': 'The most that is free on any one provider.',
}
_AMOUNT_LABELS = ('kind', 'physnet', 'agent_type', 'resource_class')


def list_gauges(facts: rules.Facts) -> Iterator[Gauge]:
    alarms = rules.find_alarms(facts)
    yield _single(
        'level',
        '0 if all is well, 1 for a warning, 2 if critical.',
        rules.judge(alarms).number,
    )
    yield _gauge(
        'problems',
        'How often each problem that the status shows occurs.',
        (
            ({'code': str(each.code), 'level': str(each.level)}, each.count)
            for each in alarms
        ),
    )
    yield _by('agents', 'Agents in each state.', 'state', facts.agents.states)
    for name, codes, groups in (
        ('error', ErrorCode, facts.agents.errors),
        ('warning', WarningCode, facts.agents.warnings),
    ):
        sizes = {code: len(hosts) for code, hosts in groups.items()}
        yield _by(
            f'agent_{name}s',
            f'Agents with each {name}.',
            'code',
            dict.fromkeys(map(str, codes), 0) | sizes,
        )
    yield _by(
        'allocation_findings',
        'Allocations that differ from what their ports were promised.',
        'finding',
        facts.allocations.counts if facts.allocations else {},
    )
    for name, meaning, value in (
        (
            'disabled_providers',
            'Providers that an operator has disabled.',
            facts.disabled_providers,
        ),
        (
            'worker_age_seconds',
            'Time since a periodic worker was last seen.',
            facts.worker_age,
        ),
        (
            'audit_age_seconds',
            'Time since an audit last finished.',
            facts.audit_age,
        ),
        (
            'audit_duration_seconds',
            'How long the last audit took.',
            facts.drift.seconds if facts.drift else None,
        ),
        (
            'capacity_age_seconds',
            'Time since an audit last read capacity and usage.',
            facts.stage_ages.get('capacity'),
        ),
    ):
        yield _single(name, meaning, value)
    for name, meaning in _AMOUNTS.items():
        yield _gauge(
            name,
            meaning,
            (
                ({k: row[k] or '' for k in _AMOUNT_LABELS}, row[name])
                for row in map(
                    vars, facts.capacity.sums if facts.capacity else ()
                )
            ),
        )


def _gauge(
    name: str, meaning: str, samples: Iterable[tuple[Labels, float]]
) -> Gauge:
    return {
        'id': f'neutron_rp_sync_{name}',
        'type': 'gauge',
        'help': meaning,
        'samples': [
            {'labels': labels, 'value': round(value, 3)}
            for labels, value in sorted(
                samples, key=lambda s: [*s[0].values()]
            )
        ],
    }


def _single(name: str, meaning: str, value: float | None) -> Gauge:
    return _gauge(name, meaning, [] if value is None else [({}, value)])


def _by(
    name: str, meaning: str, label: str, values: Mapping[str, int]
) -> Gauge:
    return _gauge(name, meaning, (({label: k}, v) for k, v in values.items()))
