"""The ports that a provider carries: who must move before its device goes."""

import contextlib
from collections.abc import Iterator
from typing import Any

from neutron_rp_sync.db import disabled, ports
from neutron_rp_sync.fleet.directory import Entry
from neutron_rp_sync.model.carriers import Carriers
from neutron_rp_sync.model.guarantees import Amounts, Port, total
from neutron_rp_sync.nova.client import Nova, NovaError
from neutron_rp_sync.sources.all import Sources

# Seconds for each request. A NIC must not wait for Nova to be disabled.
_PATIENCE = 5


def list_ports(
    entry: Entry, sources: Sources, nova: Nova, request_id: str | None
) -> list[dict[str, Any]]:
    hosts = {entry.key.hypervisor}.union(*(r.names for r in entry.neighbours))
    carriers = Carriers(sources.list_around(hosts), disabled.list_all())
    found = [
        (port, *carried)
        for port in sorted(ports.on_hosts(hosts, plain=True))
        if port.bound_trait and (carried := _carried(entry, carriers, port))
    ]
    names: dict[str, str] = {}
    # Without them the list is whole all the same.
    with contextlib.suppress(NovaError, ValueError, LookupError, TypeError):
        for host in {port.host for port, *_ in found if port.device_id}:
            names.update(
                _name_servers(nova.within(_PATIENCE), host, request_id)
            )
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
    entry: Entry, carriers: Carriers, port: Port
) -> tuple[Amounts, bool] | None:
    """Return the port's guarantee there, and whether it is surely there."""
    uuid, is_device = entry.provider.uuid, entry.key.device is not None
    groups = [g.resources for g in port.groups if g.on_device == is_device]
    if is_device:
        among = carriers.find_devices(port)
    else:
        among = [
            c.carrier for c in carriers.carry(port) if not c.carrier.key.device
        ]
    # The provider of an agent that was deleted is no carrier any more.
    uuids = [each.uuid for each in among] or [uuid] * (uuid in port.providers)
    return (total(groups), len(uuids) == 1) if uuid in uuids else None


def _name_servers(
    nova: Nova, host: str, request_id: str | None
) -> Iterator[tuple[str, str]]:
    query = {'all_tenants': '1', 'host': host}
    while True:
        page = nova.get('/servers/detail', request_id, **query)
        yield from ((each['id'], each['name']) for each in page['servers'])
        if not page.get('servers_links'):
            return
        query['marker'] = page['servers'][-1]['id']
