"""Each step from one stored state to the next, as a table."""

import dataclasses
import datetime

import pytest

from neutron_rp_sync.codes import ErrorCode
from neutron_rp_sync.model.problems import Problem
from neutron_rp_sync.queue import causes
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.reporters import sync_state
from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.reporters.outcome import Outcome
from neutron_rp_sync.reporters.sync_state import (
    Attempt,
    Priority,
    ReadPolicy,
    SyncState,
)
from tests.harness.tables import table

NOW = datetime.datetime(2030, 1, 1)
SYNCED = SyncState(True, 1, 1, report_digest='old')
FAILED = SyncState(False, 1, 1, attempts=1, error_code='invalid_report')
DOWN = Problem(ErrorCode.PLACEMENT_UNREACHABLE, 'Down.')
LOST = Problem(ErrorCode.HYPERVISOR_NOT_FOUND, 'Lost.')

CAUSES = {cause.value.trigger: cause for cause in causes.Cause}


def asked(state, *triggers):
    for trigger in triggers:
        state = causes.apply(CAUSES[trigger], state, NOW)
    return state


def outcome(*errors, **fields):
    return Outcome('new', LastWritten(), errors=errors, **fields)


@pytest.mark.parametrize(
    ('before', 'triggers', 'verdict', 'pending', 'policy'),
    [
        (SYNCED, ['retry'], True, None, ReadPolicy()),
        (SYNCED, ['restart'], None, Priority.REQUEST, ReadPolicy()),
        (SYNCED, ['changed', 'retry'], None, Priority.REQUEST, ReadPolicy()),
        (FAILED, ['retry'], False, Priority.REQUEST, ReadPolicy(cheap=True)),
        (FAILED, ['retry', 'audit'], False, Priority.REQUEST, ReadPolicy()),
        (SyncState(), ['new_agent'], None, Priority.REQUEST, ReadPolicy(True)),
        (SYNCED, ['manual'], None, Priority.OPERATOR, ReadPolicy(True, True)),
        (
            SYNCED,
            ['manual', 'restart', 'audit'],
            None,
            Priority.OPERATOR,
            ReadPolicy(True, True),
        ),
    ],
)
def test_a_request(before, triggers, verdict, pending, policy):
    state = asked(before, *triggers)
    assert (state.resources_synced, state.pending) == (verdict, pending)
    assert state.read_policy == policy


SYNC, RECHECK = Attempt(2, verify_only=False), Attempt(1, verify_only=True)
ONCE, TWICE = asked(SYNCED, 'changed'), asked(SYNCED, 'changed', 'restart')
ATTEMPTS = {
    'it succeeds': (ONCE, SYNC, outcome(), 'new', (True, None, None)),
    'it heals': (
        asked(FAILED, 'retry'),
        SYNC,
        outcome(),
        'new',
        (True, None, None),
    ),
    'it fails': (ONCE, SYNC, outcome(DOWN), 'new', (False, DOWN.code, None)),
    'a request overtook it': (
        TWICE,
        SYNC,
        outcome(),
        'new',
        (None, None, Priority.REQUEST),
    ),
    'a report overtook it': (
        ONCE,
        SYNC,
        outcome(),
        'newer',
        (None, None, Priority.REQUEST),
    ),
    'it fails and is overtaken': (
        TWICE,
        SYNC,
        outcome(DOWN),
        'new',
        (False, DOWN.code, Priority.REQUEST),
    ),
    'the agent stopped reporting': (
        ONCE,
        SYNC,
        Outcome(None, LastWritten()),
        None,
        (None, None, None),
    ),
    'a recheck cannot read': (
        SYNCED,
        RECHECK,
        outcome(DOWN),
        'new',
        (True, None, None),
    ),
    'a recheck saw a difference first': (
        SYNCED,
        RECHECK,
        outcome(DOWN, saw_difference=True),
        'new',
        (False, DOWN.code, None),
    ),
    'a recheck finds no hypervisor': (
        SYNCED,
        RECHECK,
        outcome(LOST),
        'new',
        (False, LOST.code, None),
    ),
    'a request overtook a recheck': (
        ONCE,
        RECHECK,
        outcome(),
        'new',
        (None, None, Priority.REQUEST),
    ),
}


@pytest.mark.parametrize('case', ATTEMPTS)
def test_an_attempt(case):
    before, attempt, result, newest, expected = ATTEMPTS[case]
    leased = dataclasses.replace(before, lease_token='token')
    state = sync_state.after_attempt(leased, attempt, result, newest, NOW)
    assert (
        state.resources_synced,
        state.error_code,
        state.pending,
    ) == expected


def test_a_resync_stays_thorough_until_an_attempt_runs_to_its_end():
    state = asked(SYNCED, 'manual')
    stopped = outcome(DOWN, stopped_by=TimeoutError())
    state = asked(
        sync_state.after_attempt(state, SYNC, stopped, 'new', NOW), 'retry'
    )
    assert state.read_policy == ReadPolicy(thorough=True)
    state = sync_state.after_attempt(
        state, Attempt(3, False), outcome(LOST), 'new', NOW
    )
    assert asked(state, 'retry').read_policy == ReadPolicy(cheap=True)


@table(
    {
        # The trigger; resources_synced; what is pending; whether it reads all.
        'NEW_AGENT': (Cause.NEW_AGENT, 'new_agent', None, 'REQUEST', True),
        'RESTART': (Cause.RESTART, 'restart', None, 'REQUEST', False),
        'CHANGED': (Cause.CHANGED_REPORT, 'changed', None, 'REQUEST', False),
        'RETRY': (Cause.RETRY, None, True, None, False),
        'OPERATOR': (Cause.OPERATOR, 'manual', None, 'OPERATOR', True),
        'DRIFT': (Cause.DRIFT, 'audit', None, 'REQUEST', False),
        'DELETED': (Cause.DELETED_AGENT, 'closed', None, 'REQUEST', False),
        'DOUBT': (Cause.DOUBT, 'audit', True, 'RECHECK', False),
        'HIDDEN': (Cause.HIDDEN_CHANGE, 'audit', True, 'RECHECK', True),
        'AGENT_STATE': (Cause.AGENT_STATE, None, True, None, False),
        'AGENT_DEAD': (Cause.AGENT_DEAD, None, True, None, False),
    }
)
def test_a_cause_on_a_synced_agent(cause, trigger, verdict, pending, read_all):
    state = causes.apply(cause, SYNCED, NOW, {'user_id': 'me'})
    assert (state.trigger, state.resources_synced) == (trigger, verdict)
    assert state.pending is (pending and Priority[pending])
    assert state.read_policy.read_all is read_all
    assert bool(state.requested_by) == (trigger == 'manual')


def test_a_doubt_takes_nothing_from_what_is_pending():
    state = causes.apply(Cause.HIDDEN_CHANGE, asked(SYNCED, 'restart'), NOW)
    assert causes.apply(Cause.DOUBT, state, NOW) == state
    assert (state.trigger, state.pending) == ('restart', Priority.REQUEST)


DEAD, OFF = 'agent_down', 'agent_disabled'


@table(
    {
        # Closed before; alive; enabled; closed after; the trigger.
        'it dies': (Cause.AGENT_DEAD, None, False, True, DEAD, 'closed'),
        'the brakes hold': (Cause.AGENT_STATE, None, False, True, None, None),
        'it stays dead': (Cause.DOUBT, DEAD, False, True, DEAD, None),
        'it returns': (Cause.AGENT_STATE, DEAD, True, True, None, 'reopened'),
        'just in time': (Cause.AGENT_DEAD, None, True, True, None, None),
        'disabled': (Cause.AGENT_STATE, None, True, False, OFF, 'closed'),
        'dead, then disabled': (
            Cause.AGENT_STATE,
            DEAD,
            False,
            False,
            OFF,
            'closed',
        ),
        'enabled while dead': (
            Cause.AGENT_STATE,
            OFF,
            False,
            True,
            DEAD,
            'closed',
        ),
    }
)
def test_closing_and_reopening(cause, before, alive, enabled, after, trigger):
    state = dataclasses.replace(SYNCED, closed=before)
    state = sync_state.after_review(
        state, alive, enabled, NOW, cause.value.may_close
    )
    assert (state.closed, state.trigger) == (after, trigger)


@table(
    {
        'the first retry is soon': (1, 5, True),
        'but not at once': (1, 1, False),
        'later ones wait longer': (99, 30, False),
        'but less than a minute': (99, 45, True),
        "another server's clock is ahead": (1, -3600, True),
    }
)
def test_when_a_timer_retries(attempts, seconds, expected):
    state = SyncState(attempts=attempts, last_attempt_at=NOW)
    later = NOW + datetime.timedelta(seconds=seconds)
    assert state.is_retry_due(later) is expected


def test_a_later_round_keeps_the_writes_and_not_the_errors_of_an_earlier():
    earlier = outcome(DOWN, writes=['first'], saw_difference=True)
    assert outcome(writes=['second']).after(earlier) == outcome(
        writes=['first', 'second'], saw_difference=True
    )
