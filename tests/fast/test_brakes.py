"""A fault of Neutron's own must not close a whole cloud."""

import datetime
import json
import uuid

import pytest

from neutron_rp_sync.closing.brakes import INTERVAL
from neutron_rp_sync.sandbox import agents
from tests.harness import fleet, liveness, many_ports, status
from tests.harness.cloud import BR_A, cmp1
from tests.harness.liveness import kill, run_pass

DOWN_TIME, REPORT_INTERVAL = 75, 30
pytestmark = [
    pytest.mark.stepped,
    pytest.mark.neutron({'DEFAULT': {'agent_down_time': DOWN_TIME}}),
]
SIZES = [200, pytest.param(1000, marks=pytest.mark.long)]


def idle(number):
    """Make the heartbeat of an agent that costs Placement nothing."""
    return agents.ovs(f'host{number:05}', {})


def populate(cloud, numbers):
    rows = [
        {
            **idle(number),
            'id': str(uuid.uuid4()),
            'configurations': json.dumps(idle(number)['configurations']),
            'resources_synced': True,
            **dict.fromkeys(
                ('created_at', 'started_at', 'heartbeat_timestamp'),
                cloud.clock.utcnow(),
            ),
        }
        for number in numbers
    ]
    engine = cloud.plane.neutron_db
    many_ports.insert(engine, 'agents', rows)
    many_ports.insert(
        engine, 'rp_sync_agents', [{'agent_id': r['id']} for r in rows]
    )


def beat(cloud, numbers, seconds_ago=0):
    cloud.sql(
        'UPDATE agents SET heartbeat_timestamp = :now '
        'WHERE host BETWEEN :first AND :last',
        now=cloud.clock.utcnow() - datetime.timedelta(seconds=seconds_ago),
        first=idle(numbers[0])['host'],
        last=idle(numbers[-1])['host'],
    )


def closed(cloud):
    rows = cloud.sql(
        'SELECT host FROM agents JOIN rp_sync_agents ON agent_id = id '
        "WHERE closed IS NOT NULL AND host LIKE 'host%'"
    )
    return sorted(int(host.removeprefix('host')) for (host,) in rows)


def tenths(size):
    return [range(n * size // 10, (n + 1) * size // 10) for n in range(10)]


def assert_each_reopens_at_its_first_heartbeat(cloud):
    for number in closed(cloud):
        cloud.heartbeat(idle(number))
    cloud.settle()
    assert closed(cloud) == []


@pytest.mark.parametrize('size', SIZES)
def test_rabbitmq_stops(cloud, synced, size):
    populate(cloud, range(size))
    for age, numbers in enumerate(tenths(size)):
        beat(cloud, numbers, age * REPORT_INTERVAL / 10)
    for _ in range(12):
        run_pass(cloud)
    assert 0 < len(closed(cloud)) <= 3 * size // 20
    assert cloud.candidates('physnet0') == [BR_A]
    assert status.problems(cloud)['no_agent_alive'] == 'critical'
    assert_each_reopens_at_its_first_heartbeat(cloud)
    assert 'no_agent_alive' not in status.problems(cloud)


@pytest.mark.parametrize('size', SIZES)
def test_neutron_is_down_for_ten_minutes(cloud, size):
    populate(cloud, range(size))
    cloud.clock.advance(600)
    run_pass(cloud)
    assert closed(cloud) == []
    reopened = 0
    for numbers in tenths(size):
        for number in set(numbers).intersection(closed(cloud)):
            cloud.heartbeat(idle(number))
            reopened += 1
        assert set(numbers).isdisjoint(closed(cloud))
        beat(cloud, numbers)
        cloud.tick(REPORT_INTERVAL / 10)
        cloud.settle()
    assert 0 < reopened <= 4 * size // 20


@pytest.mark.parametrize('size', SIZES)
def test_those_that_really_die_are_all_closed_in_the_end(cloud, size):
    dying, living = range(size * 6 // 10), range(size * 6 // 10, size)
    populate(cloud, range(size))
    beat(cloud, dying, DOWN_TIME)
    counts = []
    for _ in range(13):
        beat(cloud, living)
        run_pass(cloud)
        # A second periodic worker, whose timer is a moment later.
        cloud.tick()
        cloud.settle()
        counts.append(len(closed(cloud)))
    assert counts == [min(n * size // 20, len(dying)) for n in range(1, 14)]
    assert closed(cloud) == list(dying)


def test_reopenings_go_first(cloud, synced):
    populate(cloud, range(20))
    kill(cloud, cmp1())
    run_pass(cloud)
    beat(cloud, range(20), DOWN_TIME)
    # Its heartbeat was stored, and the request to reopen it was lost.
    cloud.sql(
        "UPDATE agents SET heartbeat_timestamp = :now WHERE host = 'cmp1'",
        now=cloud.clock.utcnow(),
    )
    cloud.tick(INTERVAL + 1)
    cloud.workers.start(cloud.workers.queued.popleft())
    assert cloud.candidates('physnet0') == [BR_A]
    cloud.settle()


@pytest.mark.parametrize(
    'size', [1000, pytest.param(10_000, marks=pytest.mark.long)]
)
def test_a_pass_that_finds_no_change_costs_the_same_for_any_fleet(cloud, size):
    def count():
        with (
            cloud.proxy.recording() as requests,
            cloud.watching_sql() as statements,
        ):
            run_pass(cloud)
        assert requests == []
        return len(statements)

    populate(cloud, range(100))
    run_pass(cloud)
    few = count()
    populate(cloud, range(100, size))
    assert 0 < count() == few


def test_a_disabled_agent_does_not_release_the_brake(cloud):
    *enabled, spare = states = fleet.create(cloud, 2)
    for state in states:
        cloud.report(state)
    liveness.set_enabled(cloud, spare, False)
    cloud.settle()
    before = cloud.list_open()
    for state in enabled:
        liveness.kill(cloud, state)
    liveness.run_pass(cloud)
    assert cloud.list_open() == before != set()
    assert status.problems(cloud)['no_agent_alive'] == 'critical'
