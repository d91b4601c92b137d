"""Remember who had a bound port before its ``device_id`` was edited.

A member may edit that field, and the port stays plugged into its server.
"""

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import edited_ports
from neutron_rp_sync.model.consumers import is_uuid

_COLUMNS = edited_ports.c


@engine.transaction
def note(connection: sa.Connection, port_id: str, old: str, new: str) -> None:
    query = sa.select(_COLUMNS.device_id).where(_COLUMNS.port_id == port_id)
    former = connection.scalar(query)
    if former == new:
        with engine.joining(connection):
            forget(port_id)
    elif former is None and is_uuid(old):
        row = {'port_id': port_id, 'device_id': old}
        connection.execute(edited_ports.insert(), row)


@engine.transaction
def forget(connection: sa.Connection, port_id: str) -> None:
    connection.execute(edited_ports.delete().filter_by(port_id=port_id))
