"""The health of the cloud as gauges. No label holds a host or a UUID."""

from collections.abc import Iterable, Iterator
from typing import Any

from neutron_rp_sync.codes import ClosedReason, ErrorCode, WarningCode
from neutron_rp_sync.health import rules

Gauge = dict[str, Any]

_NUMBERS = {
    'level': '0 if all is well, 1 for a warning, 2 if critical.',
    'disabled_providers': 'Providers that an operator has disabled.',
    'oversold_providers': 'Providers that cannot keep their promises.',
    'waiting_servers': 'Servers whose allocation must still be written.',
    'waiting_seconds': 'How long the first of those servers has waited.',
    'worker_age_seconds': 'Time since a periodic worker was last seen.',
    'audit_age_seconds': 'Time since an audit last finished.',
    'audit_duration_seconds': 'How long the last audit took.',
    'capacity_age_seconds': 'Time since an audit last read the capacity.',
}
_COUNTS = {
    'problems': (
        ('code', 'level'),
        'How often each problem that the status shows occurs.',
    ),
    'agents': (('state',), 'Agents in each state.'),
    'closed_agents': (
        ('reason',),
        'Agents whose capacity is closed, for each reason.',
    ),
    'reserved': (
        ('resource_class',),
        'What is held back for ports that have no allocation.',
    ),
    'agent_errors': (('code',), 'Agents with each error.'),
    'agent_warnings': (('code',), 'Agents with each warning.'),
    'allocation_findings': (
        ('finding',),
        'Allocations that differ from what their ports were promised.',
    ),
}
_AMOUNTS = {
    'capacity': 'Capacity in Placement, in the unit of the resource class.',
    'used': 'What is allocated, in the unit of the resource class.',
    'free': 'What new ports can take, in the unit of the resource class.',
    'largest_free': 'The most that is free on any one provider.',
}
_AMOUNT_LABELS = ('kind', 'physnet', 'agent_type', 'resource_class')
# By name, each gauge's labels and its help. The manual shows this table.
GAUGES: dict[str, tuple[tuple[str, ...], str]] = {
    **{name: ((), text) for name, text in _NUMBERS.items()},
    **_COUNTS,
    **{name: (_AMOUNT_LABELS, text) for name, text in _AMOUNTS.items()},
}
PREFIX = 'neutron_rp_sync_'


def list_gauges(facts: rules.Facts) -> Iterable[Gauge]:
    gauges: dict[str, Gauge] = {
        name: {
            'id': PREFIX + name,
            'type': 'gauge',
            'help': text,
            'samples': [],
        }
        for name, (_, text) in GAUGES.items()
    }
    samples = sorted(_list_samples(facts), key=lambda s: [*s[2].values()])
    for name, value, labels in samples:
        if value is not None:
            sample = {'labels': labels, 'value': round(value, 3)}
            gauges[name]['samples'].append(sample)
    return gauges.values()


def _list_samples(
    facts: rules.Facts,
) -> Iterator[tuple[str, float | None, dict[str, str]]]:
    alarms, agents = rules.find_alarms(facts), facts.agents
    yield 'level', rules.judge(alarms).number, {}
    yield 'disabled_providers', facts.disabled_providers, {}
    yield 'waiting_servers', facts.backlog.servers, {}
    yield 'waiting_seconds', facts.backlog.seconds, {}
    yield 'worker_age_seconds', facts.worker_age, {}
    yield 'audit_age_seconds', facts.audit_age, {}
    yield 'capacity_age_seconds', facts.stage_ages.get('capacity'), {}
    if facts.drift:
        yield 'audit_duration_seconds', facts.drift.seconds, {}
    for alarm in alarms:
        labels = {'code': str(alarm.code), 'level': str(alarm.level)}
        yield 'problems', alarm.count, labels
    for state, count in agents.states.items():
        yield 'agents', count, {'state': state}
    for name, codes, hosts in (
        ('agent_errors', ErrorCode, agents.errors),
        ('agent_warnings', WarningCode, agents.warnings),
    ):
        for code in {*map(str, codes), *hosts}:
            yield name, len(hosts.get(code, ())), {'code': code}
    for reason in ClosedReason.AGENT_DISABLED, ClosedReason.AGENT_DOWN:
        yield (
            'closed_agents',
            agents.closed.get(reason, 0),
            {'reason': str(reason)},
        )
    if facts.capacity:
        yield 'oversold_providers', len(facts.capacity.oversold), {}
        for name, amount in facts.capacity.reserved.items():
            yield 'reserved', amount, {'resource_class': name}
    if facts.allocations:
        for finding, count in facts.allocations.counts.items():
            yield 'allocation_findings', count, {'finding': finding}
    for row in facts.capacity.sums if facts.capacity else ():
        labels = {name: getattr(row, name) or '' for name in _AMOUNT_LABELS}
        yield from ((name, getattr(row, name), labels) for name in _AMOUNTS)
