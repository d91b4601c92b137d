"""Every stable code of the API, listed once.

The client imports this module too, so it needs the standard library alone.
"""

import enum


class _Code(str, enum.Enum):
    def __str__(self) -> str:
        return str(self.value)


class State(_Code):
    PENDING = 'pending'
    SYNCING = 'syncing'
    SYNCED = 'synced'
    FAILED = 'failed'


class Trigger(_Code):
    NEW_AGENT = 'new_agent'
    RESTART = 'restart'
    RETRY = 'retry'
    CHANGED = 'changed'
    MANUAL = 'manual'
    AUDIT = 'audit'


class ErrorCode(_Code):
    """Why a sync failed. With several causes, it shows the first one here."""

    INTERNAL_ERROR = 'internal_error'
    PLACEMENT_UNREACHABLE = 'placement_unreachable'
    PLACEMENT_AUTH_FAILED = 'placement_auth_failed'
    INVALID_REPORT = 'invalid_report'
    HYPERVISOR_NOT_FOUND = 'hypervisor_not_found'
    PROVIDER_CONFLICT = 'provider_conflict'
    PLACEMENT_REJECTED = 'placement_rejected'


class WarningCode(_Code):
    HOST_MISMATCH = 'host_mismatch'
    UNSCHEDULABLE = 'unschedulable'
    CAPACITY_IN_USE = 'capacity_in_use'
    TRAIT_COLLISION = 'trait_collision'
    DUPLICATE_CAPACITY = 'duplicate_capacity'


class Action(_Code):
    """What a plan would do, and what the history records."""

    CREATE_PROVIDER = 'create_provider'
    UPDATE_PROVIDER = 'update_provider'
    SET_TRAITS = 'set_traits'
    SET_INVENTORIES = 'set_inventories'
    FAILED = 'failed'
    RECOVERED = 'recovered'
    RESYNC = 'resync'
    DISABLE = 'disable'
    ENABLE = 'enable'
    PRUNE = 'prune'
    REPAIR = 'repair'


class Finding(_Code):
    """How a consumer's allocation differs from what its ports were given."""

    MISSING = 'missing'
    LEAKED = 'leaked'
    UNPLACED = 'unplaced'


class RepairResult(_Code):
    REPAIRABLE = 'repairable'
    REPAIRED = 'repaired'
    LEFT = 'left'
