"""Each cause of asking for a sync, and what it does to the stored state."""

import dataclasses
import datetime
import enum
from collections.abc import Mapping
from typing import NamedTuple

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.reporters import sync_state
from neutron_rp_sync.reporters.sync_state import SyncState


class Effect(NamedTuple):
    # Requests a sync with this trigger, which ends ``resources_synced``.
    trigger: Trigger | None = None
    # Requests a comparison that leaves True alone unless it must write.
    rechecks: bool = False
    # Reads even the providers whose generation is as last written.
    reads_all: bool = False
    # Counts as a start of the agent, for the order of peers.
    is_start: bool = False
    # Closes the reporter if it is dead. Any cause may reopen or disable it.
    may_close: bool = False


@enum.unique
class Cause(enum.Enum):
    NEW_AGENT = Effect(Trigger.NEW_AGENT, reads_all=True, is_start=True)
    RESTART = Effect(Trigger.RESTART, is_start=True)
    CHANGED_REPORT = Effect(Trigger.CHANGED)
    # A heartbeat or a timer finds ``resources_synced`` not True.
    RETRY = Effect(Trigger.RETRY)
    OPERATOR = Effect(Trigger.MANUAL, reads_all=True)
    # The audit is sure that Placement differs.
    DRIFT = Effect(Trigger.AUDIT)
    # For an orphan: the agent that offered it was deleted.
    DELETED_AGENT = Effect(Trigger.CLOSED)
    # A generation has moved, a peer has written, or a server may have left.
    DOUBT = Effect(rechecks=True)
    # Something changed that moves no generation, such as a port.
    HIDDEN_CHANGE = Effect(rechecks=True, reads_all=True)
    # The agent is alive again, or was disabled or enabled.
    AGENT_STATE = Effect()
    # The agent is dead, and the brakes let it be closed.
    AGENT_DEAD = Effect(may_close=True)


def apply(
    cause: Cause,
    state: SyncState,
    now: datetime.datetime,
    requested_by: Mapping[str, str | None] | None = None,
) -> SyncState:
    """Return the state with the sync or the recheck that a cause asks for."""
    effect = cause.value
    if effect.rechecks:
        return sync_state.after_recheck(state, effect.reads_all)
    if effect.trigger:
        state = sync_state.after_request(
            state, effect.trigger, now, requested_by
        )
    if effect.reads_all:
        revision = state.requested_revision
        state = dataclasses.replace(state, full_revision=revision)
    return state
