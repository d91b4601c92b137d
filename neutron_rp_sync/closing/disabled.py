"""The providers that an operator has disabled."""

from typing import NamedTuple

import sqlalchemy as sa
from oslo_utils import timeutils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import disabled_providers, read_disabled_ids
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.providers import Provider

_COLUMNS = disabled_providers.c


class DisabledProvider(NamedTuple):
    # The provider's name, so that it can be listed even if Placement loses it.
    name: str
    reason: str | None


list_ids = engine.transaction(read_disabled_ids)


def list_all() -> dict[str, DisabledProvider]:
    return {
        row.provider_id: DisabledProvider(
            stored.load(str, row.provider_name) or '',
            stored.load(str, row.reason),
        )
        for row in engine.fetch(sa.select(disabled_providers))
    }


@engine.transaction
def add(
    connection: sa.Connection,
    provider: Provider,
    reason: str | None,
    user_id: str | None,
) -> None:
    values = {
        'provider_name': stored.dump(provider.name),
        'reason': stored.dump(reason),
        'user_id': user_id,
        'disabled_at': timeutils.utcnow(),
    }
    engine.upsert(connection, _COLUMNS.provider_id, provider.uuid, values)


@engine.transaction
def remove(connection: sa.Connection, uuid: str) -> bool:
    """Enable a provider. Return whether it was disabled."""
    delete = disabled_providers.delete().where(_COLUMNS.provider_id == uuid)
    return bool(connection.execute(delete).rowcount)
