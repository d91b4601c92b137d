"""Correct the ``resource_request`` of ports on networks of several physnets.

These functions run after the QoS plugin's, which is loaded before this one.
"""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from neutron_lib.api.definitions import port as port_api
from neutron_lib.api.definitions import portbindings
from neutron_lib.db import resource_extend
from sqlalchemy import orm

from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees import segments
from neutron_rp_sync.model.providers import segment_trait

_REQUEST = 'resource_request'
_NEEDED = ('network_id', 'fixed_ips', portbindings.VNIC_TYPE)

Shown = dict[str, Any]


def register(core: Any) -> None:
    resource_extend.register_funcs(port_api.COLLECTION_NAME, [_extend_one])
    inner = core.get_ports

    # Neutron drops the fields that were not asked for before it runs the
    # extenders of a list. So ask for those that we need, and drop them here.
    @functools.wraps(inner)
    def get_ports(
        context: Any,
        filters: Any = None,
        fields: Sequence[str] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> list[Shown]:
        added = []
        if fields and _REQUEST in fields:
            added = [name for name in _NEEDED if name not in fields]
            fields = [*fields, *added]
        ports: list[Shown] = inner(context, filters, fields, *args, **kwargs)
        _correct(ports, context.session)
        for port in ports:
            for name in added:
                port.pop(name, None)
        return ports

    core.get_ports = get_ports


def _extend_one(port: Shown, row: Any) -> None:
    _correct([port], orm.object_session(getattr(row, 'db_obj', row)))


def _correct(ports: Sequence[Shown], session: orm.Session | None) -> None:
    # In a list, the QoS plugin fills in the groups only after all ports.
    ports = [p for p in ports if 'request_groups' in (p.get(_REQUEST) or ())]
    if not ports:
        return
    with (
        engine.joining(session.connection())
        if session and session.in_transaction()
        else contextlib.nullcontext()
    ):
        networks = segments.read_networks({p['network_id'] for p in ports})
    for port in ports:
        network = networks.get(port['network_id'])
        if not (network and network.spans_physnets):
            continue
        first = segment_trait(network.segments[0].physnet)
        subnets = [each['subnet_id'] for each in port['fixed_ips']]
        trait = network.choose_trait(port[portbindings.VNIC_TYPE], subnets)
        for group in port[_REQUEST]['request_groups']:
            required = group['required']
            group['required'] = [trait if t == first else t for t in required]
