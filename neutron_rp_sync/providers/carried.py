"""List the ports that a provider carries: those that really run on it.

An operator must move these ports before removing the provider's device.
"""

import contextlib
from typing import Any

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts, total
from neutron_rp_sync.nova.client import BAD_REPLY_ERRORS, Nova, NovaError
from neutron_rp_sync.sources.all import Sources

# Seconds for each request, so that a slow Nova does not hold up a disable.
_PATIENCE = 5


def list_ports(
    view: ProviderView, sources: Sources, nova: Nova, request_id: str | None
) -> list[dict[str, Any]]:
    hosts = {view.key.hypervisor}.union(*(r.names for r in view.peers))
    near = Neighbourhood.around(sources, hosts)
    found = [
        (port, *carried)
        for port in sorted(near.read_ports(plain=True))
        if port.bound_trait
        and (carried := _carried(view, near.carriers, port))
    ]
    names: dict[str, str] = {}
    # Server names are optional: list the ports even if Nova fails.
    with contextlib.suppress(NovaError, *BAD_REPLY_ERRORS):
        for host in {port.host for port, *_ in found if port.device_id}:
            servers = nova.within(_PATIENCE).list_servers(
                request_id, host=host
            )
            names.update((each['id'], each['name']) for each in servers)
    return [
        {
            'id': port.id,
            'project_id': port.project_id,
            'device_id': port.device_id,
            'server_name': names.get(port.device_id),
            'guarantee': guarantee,
            'certain': certain,
        }
        for port, guarantee, certain in found
    ]


def _carried(
    view: ProviderView, carriers: Carriers, port: Port
) -> tuple[Amounts, bool] | None:
    """Return the port's guarantee on a provider, or None if it is elsewhere.

    The second item is False if the port may be on another provider instead.
    """
    uuid, is_device = view.uuid, view.key.device is not None
    groups = [g.resources for g in port.groups if g.on_device == is_device]
    if is_device:
        among = carriers.find_devices(port)
    else:
        among = [
            c.carrier for c in carriers.carry(port) if not c.carrier.key.device
        ]
    # ``Carriers`` knows only existing agents. For a deleted agent's provider,
    # go by the port's ``binding:profile``.
    if not among:
        return (total(groups), True) if uuid in port.providers else None
    uuids = [each.uuid for each in among]
    return (total(groups), len(uuids) == 1) if uuid in uuids else None
