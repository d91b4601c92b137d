"""The stored sync state of a reporter (agent or chassis), and its changes.

Each request increments ``requested_revision``. An attempt finishes only the
revision that it read, so a request that arrives meanwhile stays pending.

A *recheck* compares with Placement without a new revision. It leaves
``resources_synced`` True unless it finds a difference or a conclusive error.
"""

import dataclasses
import datetime
import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.codes import ClosedReason, ErrorCode, Trigger
from neutron_rp_sync.model.problems import Problem
from neutron_rp_sync.reporters.outcome import Outcome

# Errors that fail a recheck even if it saw no difference. Any other error,
# such as an outage, says nothing about whether Placement is right.
_CONCLUSIVE = (
    ErrorCode.INTERNAL_ERROR,
    ErrorCode.INVALID_REPORT,
    ErrorCode.HYPERVISOR_NOT_FOUND,
    ErrorCode.PROVIDER_CONFLICT,
)
# Seconds to wait before a retry: after the first failure, the second, and so
# on. The last value repeats.
RETRY_PAUSES = (5, 10, 20, 40)


class ReporterKey(NamedTuple):
    source: str
    id: str


class Priority(enum.IntEnum):
    OPERATOR = 0
    REQUEST = 1
    RECHECK = 2


class WorkItem(NamedTuple):
    key: ReporterKey
    priority: Priority


@dataclasses.dataclass(frozen=True)
class ReadPolicy:
    """How much of Placement an attempt reads."""

    # Read even the providers whose generation is as recorded.
    read_all: bool = False
    # Before creating a provider, check whether it has been moved to another
    # tree, and whether another provider has its name.
    thorough: bool = False
    # Set for a retry, which runs at every heartbeat of a failed agent. Skip
    # unchanged providers even if they are not ``is_settled``, and those under
    # a missing hypervisor. The audit covers both.
    cheap: bool = False
    # The UUIDs of providers to look up in whichever tree they are.
    strays: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class SyncState:
    """What is pending for a reporter, and how its last attempt ended.

    Codes are plain strings, not enums, because a later release may have stored
    a code that this release lacks.
    """

    resources_synced: bool | None = None
    # A sync is pending while ``requested_revision`` is the greater of these.
    requested_revision: int = 0
    finished_revision: int = 0
    # The revision of the newest request that needs every provider read.
    full_revision: int = 0
    # The revision of an operator's request. It is cleared once an attempt at
    # that revision, or a later one, runs without being cut short.
    manual_revision: int | None = None
    # That operator's user_id and request_id.
    requested_by: Mapping[str, str | None] | None = None
    recheck: bool = False
    # The recheck must read every provider.
    recheck_all: bool | None = None
    trigger: str | None = None
    requested_at: datetime.datetime | None = None
    # Hypervisors to search, besides those in the report and ``last_written``.
    extra_hypervisors: Sequence[str] | None = None
    # The UUIDs of providers that the audit found, and no sync has a record of.
    strays: Sequence[str] | None = None
    # When the agent's start was seen, in ms. Breaks ties in ``started_at``.
    started_ms: int = 0
    lease_token: str | None = None
    # The ClosedReason while the reporter is dead or disabled. Its syncs then
    # reserve its capacity, so that its providers take no new port.
    closed: str | None = None
    # Failed attempts in a row. The next fields describe the last attempt.
    attempts: int = 0
    error_code: str | None = None
    error_message: str | None = None
    warnings: Sequence[Problem] | None = None
    last_attempt_at: datetime.datetime | None = None
    last_synced_at: datetime.datetime | None = None
    report_digest: str | None = None
    # Whether any record in ``last_written`` has ``watched`` set.
    watched: bool | None = None
    # A dumped LastWritten. Left unparsed, since most readers do not need it.
    last_written: str | None = None

    @property
    def requested(self) -> bool:
        return self.requested_revision > self.finished_revision

    @property
    def leased(self) -> bool:
        """Whether a worker has claimed the sync. That worker may have died."""
        return self.lease_token is not None

    @property
    def pending(self) -> Priority | None:
        if not self.requested:
            return Priority.RECHECK if self.recheck or self.leased else None
        operator_waits = (
            self.trigger == Trigger.MANUAL
            or (self.manual_revision or 0) > self.finished_revision
        )
        return Priority.OPERATOR if operator_waits else Priority.REQUEST

    def is_retry_due(self, now: datetime.datetime) -> bool:
        """Tell whether to retry a failed reporter that sends no heartbeat."""
        pause = RETRY_PAUSES[min(self.attempts, len(RETRY_PAUSES)) - 1]
        # abs(): a server whose clock is ahead may have stored a time in the
        # future, and the retry must not wait for that time.
        return (
            abs(now - (self.last_attempt_at or now)).total_seconds() >= pause
        )

    @property
    def read_policy(self) -> ReadPolicy:
        """How much of Placement to read to satisfy all pending requests.

        ``trigger`` alone cannot tell, because it names only the last request.
        """
        thorough = (
            self.manual_revision is not None
            or self.pending is Priority.OPERATOR
        )
        retry = self.requested and self.trigger == Trigger.RETRY
        return ReadPolicy(
            read_all=self.full_revision > self.finished_revision
            or bool(self.recheck_all),
            thorough=thorough,
            cheap=retry and not (self.recheck or thorough or self.closed),
            strays=self.strays or (),
        )


class Attempt(NamedTuple):
    """The revision that a sync works on, and whether it is only a recheck."""

    revision: int
    verify_only: bool
    # The recheck was asked for a change that moves no generation, such as a
    # new guarantee. If it fails, it must be tried again.
    is_needed: bool = False

    def proves_nothing(self, outcome: Outcome) -> bool:
        """Tell whether a recheck failed before it could find a difference."""
        codes = {error.code for error in outcome.errors}
        if not (self.verify_only and codes) or outcome.saw_difference:
            return False
        return codes.isdisjoint(_CONCLUSIVE)


def after_request(
    state: SyncState,
    trigger: Trigger,
    now: datetime.datetime,
    requested_by: Mapping[str, str | None] | None = None,
) -> SyncState:
    if trigger is Trigger.RETRY and (
        state.requested or state.resources_synced
    ):
        return state  # A sync is already pending, or has succeeded since.
    revision = state.requested_revision + 1
    state = dataclasses.replace(
        state,
        resources_synced=False if state.resources_synced is False else None,
        requested_revision=revision,
        trigger=trigger.value,
        requested_at=now,
    )
    if trigger is Trigger.MANUAL:
        state = dataclasses.replace(
            state, manual_revision=revision, requested_by=requested_by
        )
    return state


def after_review(
    state: SyncState,
    alive: bool,
    enabled: bool,
    now: datetime.datetime,
    may_close: bool = False,
) -> SyncState:
    """Update ``closed``, and request a sync if it has changed.

    :param may_close: allow closing the reporter for being dead. Only the
        closing pass sets this, because it limits how many are closed at once.
    """
    closed = None
    if not enabled:
        closed = ClosedReason.AGENT_DISABLED.value
    elif not alive and (state.closed or may_close):
        closed = ClosedReason.AGENT_DOWN.value
    if closed == state.closed:
        return state
    trigger = Trigger.CLOSED if closed else Trigger.REOPENED
    return after_request(
        dataclasses.replace(state, closed=closed), trigger, now
    )


def after_recheck(state: SyncState, read_all: bool) -> SyncState:
    return dataclasses.replace(
        state,
        recheck=True,
        recheck_all=read_all or state.recheck_all,
        trigger=state.trigger or Trigger.AUDIT.value,
    )


def with_leads(
    state: SyncState, hypervisors: Iterable[str], strays: Iterable[str] = ()
) -> SyncState:
    """Add hypervisors and provider UUIDs for the next attempt to look at."""
    names = sorted({*hypervisors, *(state.extra_hypervisors or ())})
    uuids = sorted({*strays, *(state.strays or ())})
    return dataclasses.replace(
        state, extra_hypervisors=names or None, strays=uuids or None
    )


def after_attempt(
    state: SyncState,
    attempt: Attempt,
    outcome: Outcome,
    newest_digest: str | None,
    now: datetime.datetime,
) -> SyncState:
    """Return the state to store after an attempt.

    :param newest_digest: the digest of the report that is in the database at
        the end of the attempt.
    """
    state = dataclasses.replace(
        state, lease_token=None, finished_revision=attempt.revision
    )
    error = outcome.error
    if outcome.digest is None and not error:
        # The agent stopped reporting. Invalidate its records, so that its next
        # sync reads everything.
        stored = outcome.last_written.invalidate().dump()
        return dataclasses.replace(state, last_written=stored)
    if attempt.proves_nothing(outcome):
        if not attempt.is_needed:
            return state
        # A reservation may be owed. Each closing pass rechecks a watched
        # reporter, and invalid records make that recheck read everything.
        stored = outcome.last_written.invalidate().dump()
        return dataclasses.replace(state, watched=True, last_written=stored)

    changed = newest_digest and outcome.digest not in (None, newest_digest)
    if changed and not state.requested:
        # A heartbeat changed the report during the attempt, and its own sync
        # request is late or lost. Request one here, or ``resources_synced``
        # would become True for the old report.
        state = after_request(state, Trigger.CHANGED, now)
    synced = False if error else None if state.requested else True
    state = dataclasses.replace(
        state,
        resources_synced=synced,
        attempts=state.attempts + 1 if error else 0,
        error_code=str(error.code) if error else None,
        error_message=error.message if error else None,
        warnings=list(outcome.warnings),
        last_attempt_at=now,
        last_synced_at=now if synced else state.last_synced_at,
        report_digest=outcome.digest,
        watched=any(r.watched for *_, r in outcome.last_written.providers())
        or None,
        last_written=outcome.last_written.dump(),
    )
    if error and attempt.verify_only and not state.requested:
        state = dataclasses.replace(state, trigger=Trigger.AUDIT.value)
    if not outcome.stopped_by and (
        (state.manual_revision or 0) <= attempt.revision
    ):
        state = dataclasses.replace(
            state, manual_revision=None, requested_by=None
        )
    if state.pending is None:
        # ``last_written`` covers whatever the attempt found in these places.
        state = dataclasses.replace(state, extra_hypervisors=None, strays=None)
    return state
