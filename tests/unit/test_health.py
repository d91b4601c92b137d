"""The manual's table of problems, for Nagios."""

from neutron_rp_sync.health import rules
from neutron_rp_sync.periodic import results
from neutron_rp_sync.queue.settle_request import Backlog
from tests.harness.cloud import EGRESS
from tests.harness.tables import table
from tests.harness.values import counts, facts


def stages(drift=0, capacity=0, allocations=0):
    return {'drift': drift, 'capacity': capacity, 'allocations': allocations}


def findings(confirmed=0, seen=(), checked=(), **found):
    verdicts = dict.fromkeys(checked, 'server')
    return results.AllocationResult(found, confirmed, seen, verdicts)


def capacity(orphans=0, hosts=(), collisions=None, **fields):
    return results.CapacityResult(
        (), orphans, hosts, collisions or {}, **fields
    )


NEVER = stages(None, None, None)
OVERSOLD = results.Oversold('br-a', {EGRESS: 1000}, ['vm1', 'vm2'])


@table(
    {
        'a sound cloud': (facts(),),
        'a server waits for ten minutes': (facts(backlog=Backlog(1, 600)),),
        'no agents': (facts(agents=counts({})),),
        'two minutes of silence': (facts(worker_age=120, watcher_age=120),),
        'three intervals': (facts(stage_ages=stages(900, 900, 900)),),
        'before the first audit': (
            facts(stage_ages=NEVER, first_start_age=900),
        ),
        'a difference waits for two intervals': (
            facts(
                stage_ages=stages(0, 0, 600), allocations=findings(seen=['a'])
            ),
        ),
        'every difference was checked': (
            facts(
                stage_ages=stages(0, 0, 601),
                allocations=findings(seen=['a'], checked=['a']),
            ),
        ),
        'what an operator turned off': (
            facts(
                disabled_providers=1,
                agents=counts(closed={'agent_disabled': 1}),
            ),
        ),
        'one agent still lives': (facts(all_dead=0),),
        'an orphan that one audit saw': (
            facts(capacity=capacity(seen_orphan_hosts=['cmp1'])),
        ),
    }
)
def test_what_is_ok(given):
    alarms = rules.find_alarms(given)
    assert (alarms, rules.judge(alarms)) == ([], 'ok')


@table(
    {
        'a server waits for over ten minutes': (
            facts(backlog=Backlog(3, 601, 'vm1', 'Nova answered 503.')),
            (1, 'servers_waiting', 3),
            'Nova answered 503.',
        ),
        'no service role': (
            facts(lacks_service_role=True),
            (1, 'no_service_role', 1),
            '/reshaper',
        ),
        'no worker yet': (
            facts(worker_age=None),
            (2, 'no_periodic_worker', 1),
            'seen yet',
        ),
        'a silent worker': (
            facts(worker_age=121),
            (2, 'no_periodic_worker', 1),
            'for 2 min',
        ),
        'one stage is overdue': (
            facts(stage_ages=stages(capacity=901)),
            (2, 'audit_overdue', 1),
            'for 15 min; one is due every 5 min. Left unchecked: capacity.',
        ),
        'one stage never succeeded': (
            facts(stage_ages=stages(drift=None), first_start_age=901),
            (2, 'audit_overdue', 1),
            'finished yet',
        ),
        'a difference waits for longer': (
            facts(
                stage_ages=stages(0, 0, 601), allocations=findings(seen=['a'])
            ),
            (1, 'audit_overdue', 1),
            'no audit since',
        ),
        'the audit is off': (
            facts(audit_interval=0, stage_ages={}),
            (1, 'audit_off', 1),
            'is off',
        ),
        'OVN refuses': (
            facts(watcher=results.WatcherResult('It refused.'), watcher_age=0),
            (2, 'ovn_unreadable', 1),
            'It refused.',
        ),
        'a silent watcher': (
            facts(watcher=results.WatcherResult(None), watcher_age=121),
            (2, 'ovn_unreadable', 1),
            'not been read for 2 min',
        ),
        'all agents are dead': (
            facts(all_dead=2),
            (2, 'no_agent_alive', 2),
            'no more capacity is closed',
        ),
        'an error': (
            facts(agents=counts(errors={'invalid_report': ['b', 'a', 'a']})),
            (2, 'invalid_report', 3),
            '3 agents have failed with invalid_report, on a, b.',
        ),
        'stuck': (
            facts(agents=counts(stuck=['a\n'])),
            (2, 'stuck', 1),
            r'1 agent has been pending for over ten minutes, on a\n.',
        ),
        'a warning on many hosts': (
            facts(agents=counts(warnings={'capacity_in_use': [*'abcdef']})),
            (1, 'capacity_in_use', 6),
            'capacity_in_use, on a, b, c, d and 2 more.',
        ),
        'dead, and partly closed': (
            facts(
                agents=counts(
                    warnings={'agent_down': ['a', 'b']},
                    closed={'agent_down': 1},
                )
            ),
            (1, 'agent_down', 2),
            'Closed for that: 1.',
        ),
        'a missing allocation': (
            facts(allocations=findings(missing=1, leaked=0)),
            (1, 'allocation_missing', 1),
            '1 missing allocation.',
        ),
        'that Nova confirms': (
            facts(allocations=findings(1, missing=2)),
            (2, 'allocation_missing', 2),
            '2 missing allocations, and Nova confirms 1.',
        ),
        **{
            name: (
                facts(allocations=findings(1, **{name: 1})),
                (1, f'allocation_{name}', 1),
                f'1 {name} allocation.',
            )
            for name in ('leaked', 'unplaced', 'misplaced', 'unbound')
        },
        'oversold': (
            facts(capacity=capacity(oversold=[OVERSOLD])),
            (2, 'oversold', 1),
            "'br-a' lacks egress 1 Mbit/s; move 'vm1', 'vm2'.",
        ),
        'open orphans': (
            facts(capacity=capacity(2, ['cmp1'])),
            (1, 'orphan_capacity', 2),
            '2 providers with free capacity and no agent, still open on cmp1',
        ),
        'physnets that make one trait': (
            facts(capacity=capacity(collisions={'T': ['P0', 'p0']})),
            (1, 'physnet_collision', 1),
            "'P0' and 'p0'",
        ),
    }
)
def test_what_is_a_problem(given, expected, words):
    """:param expected: the exit of ``--check``, the code and the count."""
    (alarm,) = rules.find_alarms(given)
    assert (rules.judge([alarm]).number, alarm.code, alarm.count) == expected
    assert words in alarm.message


def test_the_worst_problem_comes_first_and_decides():
    alarms = rules.find_alarms(
        facts(
            agents=counts(warnings={'unschedulable': ['a']}),
            capacity=capacity(oversold=[OVERSOLD]),
        )
    )
    assert [alarm.code for alarm in alarms] == ['oversold', 'unschedulable']
    assert rules.judge(alarms) == 'critical'
