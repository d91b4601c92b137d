"""Find the bound ports that nothing runs on.

A member can clear a port's ``device_id`` and delete its server. Nova then
leaves the port bound, and its guarantee would be reserved for ever.
"""

import contextlib

from neutron_rp_sync.allocations.finder import Comparison
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.guarantees import standings
from neutron_rp_sync.guarantees.port import AUDITS_TO_ABANDON, Port
from neutron_rp_sync.model import problems
from neutron_rp_sync.nova.client import NovaError
from neutron_rp_sync.nova.inquiry import Inquiry


def review(settler: Settler, compared: Comparison) -> bool:
    """Update the standing of each port that no allocation covers.

    :returns: whether any port has begun or ceased to count.
    """
    inquiry = Inquiry(settler.finder.nova, None)
    carriers = compared.providers.carriers
    uncovered = {p.id for each in compared.differences for p in each.ports}
    covered, has_changed = [], False
    for port in compared.ports:
        if port.id not in uncovered:
            if port.idle_audits or (port.unchecked_ms and port.providers):
                covered.append(port.id)
            continue
        views = [each.carrier for each in carriers.carry(port)]
        uuids = {view.uuid for view in views}
        # While Nova or Placement cannot say, the port stays as it is.
        with contextlib.suppress(NovaError, problems.SyncError):
            tree = uuids | {view.root for view in views if view.root}
            if (
                views
                and port.may_be_abandoned
                and not _is_in_use(settler, inquiry, port, tree)
            ):
                standings.note_idle(port)
                is_changed = port.idle_audits == AUDITS_TO_ABANDON - 1
            elif is_changed := bool(port.idle_audits):
                standings.note_in_use(port)
            if is_changed:
                has_changed = True
                settler.reserve(port.host, uuids)
    if covered:
        standings.forget(covered)
    return has_changed


def _is_in_use(
    settler: Settler, inquiry: Inquiry, port: Port, tree: set[str]
) -> bool:
    """Tell whether a server or a consumer of the port's project has it.

    :param tree: the hypervisor's provider, and those that carry the port.
    """
    devices = {port.device_id, port.consumer}
    if devices & inquiry.list_on_host(port.host, port.project_id):
        return True
    for uuid in devices:
        held = settler.finder.allocations.of_consumer(uuid)
        if held.project_id == port.project_id and tree & {*held.resources}:
            return True
    # A server that is moving, or is in a cell that is down, is in no list.
    for server in inquiry.glance(devices, port.host).values():
        if server.error:
            raise NovaError(server.error)
        if server.busy and not server.is_stalled:
            return True
    return False
