"""The API's stable codes.

The client imports this module too, so it may use only the standard library.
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
    CLOSED = 'closed'
    REOPENED = 'reopened'


class SettleCause(_Code):
    """Why a server's allocation was written: the ``trigger`` of its event."""

    PORT_UPDATE = 'port_update'
    NETWORK_UPDATE = 'network_update'
    RULE_UPDATE = 'rule_update'
    BINDING = 'binding'
    AUDIT = 'audit'
    MANUAL = 'manual'


class ClosedReason(_Code):
    """Why a provider takes no new port."""

    DISABLED = 'disabled'
    AGENT_DISABLED = 'agent_disabled'
    AGENT_DOWN = 'agent_down'
    ORPHANED = 'orphaned'
    DRIVER_REMOVED = 'driver_removed'


class ErrorCode(_Code):
    """Why a sync failed. Of several errors, the first listed here is used."""

    INTERNAL_ERROR = 'internal_error'
    PLACEMENT_UNREACHABLE = 'placement_unreachable'
    PLACEMENT_AUTH_FAILED = 'placement_auth_failed'
    INVALID_REPORT = 'invalid_report'
    HYPERVISOR_NOT_FOUND = 'hypervisor_not_found'
    PROVIDER_CONFLICT = 'provider_conflict'
    PLACEMENT_REJECTED = 'placement_rejected'


class WarningCode(_Code):
    UNSCHEDULABLE = 'unschedulable'
    CAPACITY_IN_USE = 'capacity_in_use'
    TRAIT_COLLISION = 'trait_collision'
    DUPLICATE_CAPACITY = 'duplicate_capacity'
    SHARED_HYPERVISOR = 'shared_hypervisor'
    # Never stored: the API computes it from the agent's liveness.
    AGENT_DOWN = 'agent_down'


class Level(_Code):
    """The cloud's health. The order gives the Nagios exit codes 0, 1 and 2."""

    OK = 'ok'
    WARNING = 'warning'
    CRITICAL = 'critical'

    @property
    def number(self) -> int:
        return list(Level).index(self)


class AlarmCode(_Code):
    """What the status reports, besides agents' errors and warnings."""

    NO_PERIODIC_WORKER = 'no_periodic_worker'
    AUDIT_OVERDUE = 'audit_overdue'
    AUDIT_OFF = 'audit_off'
    OVN_UNREADABLE = 'ovn_unreadable'
    NO_AGENT_ALIVE = 'no_agent_alive'
    STUCK = 'stuck'
    OVERSOLD = 'oversold'
    ALLOCATION_MISSING = 'allocation_missing'
    ALLOCATION_LEAKED = 'allocation_leaked'
    ALLOCATION_UNPLACED = 'allocation_unplaced'
    ALLOCATION_MISPLACED = 'allocation_misplaced'
    ALLOCATION_UNBOUND = 'allocation_unbound'
    ALLOCATION_UNMET = 'allocation_unmet'
    ALLOCATION_ABANDONED = 'allocation_abandoned'
    REPAIR_NEEDED = 'repair_needed'
    SERVERS_WAITING = 'servers_waiting'
    NO_SERVICE_ROLE = 'no_service_role'
    ORPHAN_CAPACITY = 'orphan_capacity'
    PHYSNET_COLLISION = 'physnet_collision'


class CapacityKind(_Code):
    PHYSNET = 'physnet'
    TUNNEL = 'tunnel'
    PACKET_RATE = 'packet_rate'
    # Bandwidth with no network's trait, which no port can ask for.
    NONE = 'none'


class Misfit(_Code):
    """Why no host can take a port."""

    PHYSNET = 'physnet'
    VNIC_TYPE = 'vnic_type'
    AMOUNT = 'amount'
    DISABLED = 'disabled'
    CLOSED = 'closed'
    SEGMENT = 'segment'
    UNITS = 'units'
    # Placement gave no candidate, but a later request showed a host with room.
    CHANGED = 'changed'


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
    PLACE = 'place'


class Finding(_Code):
    """How a consumer's allocation differs from what its ports were given."""

    MISSING = 'missing'
    LEAKED = 'leaked'
    UNPLACED = 'unplaced'
    MISPLACED = 'misplaced'
    UNBOUND = 'unbound'
    UNMET = 'unmet'
    ABANDONED = 'abandoned'


class Quota(_Code):
    """The resources that the plugin adds to Neutron's quota API."""

    EGRESS = 'guaranteed_egress_kbps'
    INGRESS = 'guaranteed_ingress_kbps'
    PACKET_RATE = 'guaranteed_kpps'


class RepairResult(_Code):
    REPAIRABLE = 'repairable'
    REPAIRED = 'repaired'
    LEFT = 'left'
