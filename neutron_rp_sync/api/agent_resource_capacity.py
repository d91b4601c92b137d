"""/agent-resource-capacities and /agent-resource-fits."""

import dataclasses
from typing import Any

from neutron import policy
from neutron_lib import exceptions
from neutron_lib.plugins import directory
from oslo_utils import uuidutils

from neutron_rp_sync.api.definitions import (
    agent_resource_capacity as definition,
)
from neutron_rp_sync.api.exceptions import (
    AgentResourceFitBusy,
    PlacementUnavailable,
)
from neutron_rp_sync.api.paging import Query, make_id
from neutron_rp_sync.api.resource import Item, Items, Resource
from neutron_rp_sync.capacity import fit, turns
from neutron_rp_sync.capacity.reader import Capacity
from neutron_rp_sync.codes import Misfit
from neutron_rp_sync.model import problems
from neutron_rp_sync.text import quote

_IDENTITY = ('kind', 'physnet', 'host', 'agent_type', 'resource_class')
_NO_ROOM = 'No host has that much free. Ask for less, or try again later.'
# Messages for callers who may not see hosts. They reveal no host, physnet or
# amount.
_FOR_THE_OWNER = {
    Misfit.PHYSNET: "No host guarantees bandwidth on the port's network.",
    Misfit.VNIC_TYPE: "No host gives the guarantee to the port's vnic type.",
    Misfit.SEGMENT: "No host of the port's segment can give the guarantee.",
    Misfit.UNITS: 'The cloud does not sell that amount in one guarantee.',
    Misfit.CHANGED: 'The cloud changed during the question. Ask again.',
    Misfit.AMOUNT: _NO_ROOM,
}


@dataclasses.dataclass(frozen=True)
class Capacities(Resource):
    name = definition.CAPACITY
    collection = definition.CAPACITIES
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    capacity: Capacity

    def list(self, context: Any, query: Query) -> Items:
        filters = query.conditions
        by_host = any(filters.get('by_host', ['host' in filters]))
        return query.page(
            {'id': make_id(row, _IDENTITY), **row, 'by_host': by_host}
            for row in self.capacity.sums(by_host)
        )


@dataclasses.dataclass(frozen=True)
class Fits(Resource):
    """Which hosts have room for a port. A fit's ID is the port's ID."""

    name = definition.FIT
    collection = definition.FITS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]
    has_owner = True

    capacity: Capacity
    request_timeout: int

    def show(self, context: Any, id: str) -> Item:
        if not (id.isascii() and uuidutils.is_uuid_like(id)):
            raise exceptions.PortNotFound(port_id=quote(id))
        port = directory.get_plugin().get_port(context, id.lower())
        rule, target = f'get_{self.name}', {'project_id': port['project_id']}
        # ``get_port`` is not enough: it also shows a network's owner the ports
        # of other projects on that network.
        if not policy.check(context, rule, target):
            raise exceptions.PortNotFound(port_id=quote(id))
        sees_hosts = policy.check(context, f'{rule}:hosts', target)
        wanted = fit.read_groups(port.get('resource_request'))
        caller = None if sees_hosts else str(context.project_id)
        try:
            hosts, why = self._fit(caller, port, wanted)
        except problems.SyncError as error:
            if sees_hosts:
                raise
            # Hide the message, which may have Placement's address or a
            # provider's name.
            raise PlacementUnavailable(
                code=error.problem.code, cause='Ask again later.'
            ) from None
        if why and not sees_hosts:
            # Do not reveal that a host is out of service (CLOSED or DISABLED).
            # Report that as a lack of room.
            cause = why.cause if why.cause in _FOR_THE_OWNER else Misfit.AMOUNT
            why = fit.MisfitReason(cause, _FOR_THE_OWNER[cause])
        return {
            'id': port['id'],
            **target,
            'fits': why is None,
            'requested': [
                {
                    'resources': each.amounts,
                    'required': sorted(
                        each.traits if sees_hosts else each.vnic_traits
                    ),
                }
                for each in wanted
            ],
            **({'hosts': hosts} if sees_hosts else {}),
            'reason': why
            and {
                'code': why.cause.value,
                'message': why.message,
                'closest_host': why.closest.host if why.closest else None,
            },
        }

    def _fit(
        self, caller: str | None, port: Item, wanted: list[fit.RequestGroup]
    ) -> tuple[Items, fit.MisfitReason | None]:
        if not wanted:
            return [], None
        with turns.taking(caller, 2 * self.request_timeout) as has_turn:
            if not has_turn:
                raise AgentResourceFitBusy
            return self.capacity.fit_port(port, wanted)
