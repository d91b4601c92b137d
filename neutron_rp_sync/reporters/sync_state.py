"""The stored state of an agent's sync, and each step from one to the next.

A request raises ``requested_revision``, and an attempt's result counts only
for the revision that it read. A recheck raises nothing: it only verifies, and
leaves True alone, until it finds a difference.
"""

import dataclasses
import datetime
import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.codes import ClosedReason, ErrorCode, Trigger
from neutron_rp_sync.model.problems import Problem
from neutron_rp_sync.reporters.outcome import Outcome

# These fail a recheck, though it has read no difference.
_CONCLUSIVE = (
    ErrorCode.INTERNAL_ERROR,
    ErrorCode.INVALID_REPORT,
    ErrorCode.HYPERVISOR_NOT_FOUND,
    ErrorCode.PROVIDER_CONFLICT,
)
# Seconds after the first failure, the second, and so on.
_RETRY_PAUSES = (5, 10, 20, 40)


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
    # Look for each missing provider outside the tree, and for the holder of
    # its name, before creating it.
    thorough: bool = False
    # A retry comes at every heartbeat. It leaves pins, and whatever is under
    # a missing hypervisor, to the audit.
    cheap: bool = False
    # The UUIDs of providers to find wherever they are in Placement.
    strays: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class SyncState:
    """What is pending for a reporter, and how its last attempt ended.

    Codes are plain strings here: a later release may have stored them.
    """

    resources_synced: bool | None = None
    # What is pending.
    requested_revision: int = 0
    finished_revision: int = 0
    # The newest request that wants every provider read.
    full_revision: int = 0
    # An operator's request, until an attempt has run to its end for it.
    manual_revision: int | None = None
    # That operator's user_id and request_id.
    requested_by: Mapping[str, str | None] | None = None
    recheck: bool = False
    # The recheck must read every provider.
    recheck_all: bool | None = None
    trigger: str | None = None
    requested_at: datetime.datetime | None = None
    # To look under, besides those that are reported or recorded.
    extra_hypervisors: Sequence[str] | None = None
    # The UUIDs of providers that the audit found, and no sync has a record of.
    strays: Sequence[str] | None = None
    # Orders agents that started in the same second.
    started_ms: int = 0
    lease_token: str | None = None
    # The ClosedReason that its syncs write.
    closed: str | None = None
    # How the last attempt ended.
    attempts: int = 0
    error_code: str | None = None
    error_message: str | None = None
    warnings: Sequence[Problem] | None = None
    last_attempt_at: datetime.datetime | None = None
    last_synced_at: datetime.datetime | None = None
    report_digest: str | None = None
    # A provider of it would take a port again if a server left.
    watched: bool | None = None
    # As text: most readers of a fleet's states have no use for it.
    last_written: str | None = None

    @property
    def requested(self) -> bool:
        return self.requested_revision > self.finished_revision

    @property
    def leased(self) -> bool:
        """Whether a worker has claimed it. That worker may have died."""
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
        """Tell when to try again, for one that sends no heartbeat."""
        pause = _RETRY_PAUSES[min(self.attempts, len(_RETRY_PAUSES)) - 1]
        # A server whose clock is ahead must delay nothing.
        return (
            abs(now - (self.last_attempt_at or now)).total_seconds() >= pause
        )

    @property
    def read_policy(self) -> ReadPolicy:
        """How much to read, to honour every request that is pending.

        ``trigger`` names only the last of them.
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
    revision: int
    verify_only: bool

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
        return state  # It is on its way, or has succeeded since.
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
    """Close or reopen a reporter, and request the sync that writes it.

    :param may_close: the brakes let it be closed for being dead.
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
    """Add places where the next attempt must look for our providers."""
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
    """Return the state that an attempt's outcome leaves.

    :param newest_digest: of the report that is stored at this moment.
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
        return state

    changed = newest_digest and outcome.digest not in (None, newest_digest)
    if changed and not state.requested:
        # A heartbeat is committed, and its request is late or lost.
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
        # They are all in last_written now.
        state = dataclasses.replace(state, extra_hypervisors=None, strays=None)
    return state
