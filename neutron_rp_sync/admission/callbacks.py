"""Admit or refuse a guarantee that a bound port gains.

The check runs in the transaction of Neutron's update. Nothing is written to
Placement before the commit, so nothing needs undoing.
"""

import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from neutron.db.qos import models as qos
from neutron_lib import constants, exceptions
from neutron_lib.api.definitions import portbindings
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.db import api as db_api
from oslo_log import log
from sqlalchemy import orm

from neutron_rp_sync.admission import check, counts, qos_guard
from neutron_rp_sync.admission.check import Gain
from neutron_rp_sync.allocations import pending
from neutron_rp_sync.allocations.placing import Placer
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Allocations, Provider
from neutron_rp_sync.providers.directory import Directory
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

_POLICY = 'qos_policy_id'
_NOT_BOUND = (
    portbindings.VIF_TYPE_UNBOUND,
    portbindings.VIF_TYPE_BINDING_FAILED,
)
# Seconds for which an update waits for Placement.
_PATIENCE = 2
# Seconds after which another process reserves and places, if this one dies.
_GRACE = 20

# Reads the ports that an update affects, in a transaction or as committed.
_Reader = Callable[[sa.Connection | None], list[Port]]


class GuaranteeRefused(exceptions.Conflict):
    message = 'A bound port cannot have this guarantee: %(cause)s.'


@dataclasses.dataclass
class _Update:
    """What one update takes from each of its callbacks to the next."""

    # By provider, as read before the transaction.
    allocations: dict[str, Allocations] = dataclasses.field(
        default_factory=dict
    )
    admitted: Sequence[str] = ()


class Admission:
    def __init__(self, directory: Directory, placer: Placer) -> None:
        self._directory = directory
        self._placer = placer
        # By the request's context.
        self._updates: weakref.WeakKeyDictionary[Any, _Update] = (
            weakref.WeakKeyDictionary()
        )

    def subscribe(self) -> None:
        # Before and after the QoS plugin's callbacks.
        early, late = (priority_group.PRIORITY_DEFAULT + n for n in (-1, 1))
        for callback, resource, event, priority in (
            (self._prepare, resources.PORT, events.BEFORE_UPDATE, early),
            (self._check_port, resources.PORT, events.PRECOMMIT_UPDATE, late),
            (self._finish, resources.PORT, events.AFTER_UPDATE, late),
            (
                self._check_network,
                resources.NETWORK,
                events.PRECOMMIT_UPDATE,
                late,
            ),
            (self._finish, resources.NETWORK, events.AFTER_UPDATE, late),
        ):
            registry.subscribe(callback, resource, event, priority)
        qos_guard.guard_against_network_updates()
        # Rules publish no event. Neutron refuses to change them only while a
        # port's device_owner, which a member can edit, says that it is in use.
        for rule in (
            qos.QosMinimumBandwidthRule,
            qos.QosMinimumPacketRateRule,
        ):
            for name in ('after_insert', 'after_update'):
                db_api.sqla_listen(rule, name, self._check_rule)

    def _prepare(
        self, resource: str, event: str, trigger: Any, payload: Any
    ) -> None:
        """Read Placement, while no transaction is open."""
        port, changes = payload.states[0], payload.latest_state
        own = changes.get(_POLICY, port.get(_POLICY))
        policy = own or port.get('qos_network_policy_id')
        if not (policy and _may_gain(port, {**port, **changes})):
            return
        for after in port_db.under_policy(port['id'], policy):
            self._prepare_for(payload, after, own)

    def _prepare_for(self, payload: Any, after: Port, own: str | None) -> None:
        port, changes = payload.states[0], payload.latest_state
        near = Neighbourhood.around(self._directory.sources, [after.host])
        carriers = near.carriers
        # With no policy of its own left, the QoS plugin frees all of a port.
        is_computes = (
            constants.DEVICE_OWNER_COMPUTE_PREFIX in port['device_owner']
        )
        is_freed = is_computes and not own
        gains = [
            gain
            for before in port_db.of_ids([after.id])
            for gain in check.list_gains(
                carriers,
                before,
                after._replace(providers=()) if is_freed else after,
                neutron_allocates=is_computes,
            )
        ]
        update = self._updates[payload.context] = _Update()
        placement = self._directory.placement.within(_PATIENCE)
        for uuid in {gain.carrier.uuid for gain in gains if gain.added}:
            with contextlib.suppress(problems.SyncError):
                provider = Provider(uuid, uuid, None, 0)
                update.allocations[uuid] = placement.allocations(provider)
        if is_computes and after.providers:
            try:
                _check(
                    carriers,
                    gains,
                    near.read_ports(),
                    update.allocations,
                )
            except GuaranteeRefused:
                # The QoS plugin's callback runs even so. It would change the
                # allocation of the port's other groups.
                changes.pop(_POLICY, None)
                raise

    def _check_port(
        self, resource: str, event: str, trigger: Any, payload: Any
    ) -> None:
        port = payload.desired_state
        if port.get('resource_request') and _may_gain(payload.states[0], port):
            self._admit_in(
                payload.context,
                functools.partial(port_db.of_ids, [port['id']]),
                # The QoS plugin changes the profile whenever it allocates.
                neutron_allocates=port[portbindings.VIF_TYPE] in _NOT_BOUND,
            )

    def _check_network(
        self, resource: str, event: str, trigger: Any, payload: Any
    ) -> None:
        network = payload.desired_state
        if network.get(_POLICY) not in (None, payload.states[0].get(_POLICY)):
            # The QoS plugin allocates after the commit, too late to refuse.
            read = functools.partial(port_db.of_network, network['id'])
            self._admit_in(payload.context, read, neutron_allocates=False)

    def _check_rule(
        self, mapper: Any, connection: sa.Connection, rule: Any
    ) -> None:
        read = functools.partial(port_db.of_policy, rule.qos_policy_id)
        if admitted := self._admit(connection, read, False, {}):
            sa.event.listen(
                orm.object_session(rule),
                'after_commit',
                lambda session: self._start(admitted),
                once=True,
            )

    def _admit_in(
        self, context: Any, read: _Reader, neutron_allocates: bool
    ) -> None:
        update = self._updates.setdefault(context, _Update())
        context.session.flush()
        update.admitted = self._admit(
            context.session.connection(),
            read,
            neutron_allocates,
            update.allocations,
        )

    def _admit(
        self,
        connection: sa.Connection,
        read: _Reader,
        neutron_allocates: bool,
        allocations: Mapping[str, Allocations],
    ) -> list[str]:
        """Store the ports that gain, and return their IDs. Or refuse."""
        changed = [port for port in read(connection) if port.groups]
        if not changed:
            return []
        before = {port.id: port for port in read(None)}
        hosts = {port.host for port in changed}
        near = Neighbourhood.around(self._directory.sources, hosts)
        carriers = near.carriers
        gains = [
            gain
            for port in changed
            if port.id in before
            for gain in check.list_gains(
                carriers, before[port.id], port, neutron_allocates
            )
        ]
        if not gains:
            return []
        # Before the ports, so that it cannot stand for more than we have seen.
        seen = counts.read_counts(
            connection, {gain.carrier.uuid for gain in gains if gain.added}
        )
        ports = near.read_ports(connection=connection)
        others = [port for port in ports if port.id not in before]
        _check(carriers, gains, [*others, *before.values()], allocations)
        counts.count_one_more(connection, seen)
        admitted = sorted({gain.port.id for gain in gains})
        # For a network, the QoS plugin goes first, and takes time for each.
        pending.add(connection, admitted, _GRACE + len(before))
        return admitted

    def _finish(
        self, resource: str, event: str, trigger: Any, payload: Any
    ) -> None:
        update = self._updates.pop(payload.context, _Update())
        vif_type = payload.latest_state.get(portbindings.VIF_TYPE)
        if update.admitted and vif_type == portbindings.VIF_TYPE_UNBOUND:
            # ML2 binds it next, and then publishes this event again.
            self._updates[payload.context] = update
        else:
            self._start(update.admitted)

    def _start(self, port_ids: Sequence[str]) -> None:
        try:
            if port_ids:
                self._placer.start(port_ids)
        except Exception:
            LOG.exception('Cannot reserve a new guarantee; it stays pending')


def _may_gain(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """Tell, with no query, whether a bound port may gain a guarantee."""
    host = before.get(portbindings.HOST_ID)
    if not host or before.get(portbindings.VIF_TYPE) in _NOT_BOUND:
        return False
    # A network's policy does not count on Neutron's own ports.
    was_neutrons, is_neutrons = (
        port.get('device_owner', '').startswith(
            tuple(constants.DEVICE_OWNER_PREFIXES)
        )
        for port in (before, after)
    )
    return after.get(portbindings.HOST_ID) == host and (
        before.get(_POLICY) != after.get(_POLICY)
        or (was_neutrons and not is_neutrons)
    )


def _check(
    carriers: Carriers,
    gains: Sequence[Gain],
    ports: Sequence[Port],
    allocations: Mapping[str, Allocations],
) -> None:
    refusal = check.find_refusal(carriers, gains, ports, allocations)
    if refusal:
        LOG.info(
            'Refused a guarantee for the port %s on %s, provider %s: %s',
            refusal.gain.port.id,
            quote(refusal.gain.port.host),
            refusal.gain.carrier.uuid,
            refusal.cause,
        )
        raise GuaranteeRefused(cause=refusal.cause)
