"""Write the ``allocation`` of a port's ``binding:profile``, and keep the rest.

``update_port`` will not do: for any change of the profile it unbinds the port,
and if binding then fails the server is cut off.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from neutron.plugins.ml2 import models as ml2
from neutron_lib import constants, context, exceptions
from neutron_lib.api.definitions import portbindings
from neutron_lib.db import standard_attr
from neutron_lib.plugins import directory

from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.port import Port

_KEY = 'allocation'
_TRIES = 3
_bindings = ml2.PortBinding.__table__
_attributes: Any = standard_attr.StandardAttribute.__table__


def name_providers(
    port: Port, providers: Mapping[str, str], replaced: Collection[str | None]
) -> bool:
    """Name the provider of some of a port's request groups, as Nova does.

    :param providers: by resource class, the provider's UUID.
    :param replaced: the providers that the port is to name no longer.
    :returns: False if the port is no longer as it was read.
    """
    for _ in range(_TRIES):
        try:
            shown = directory.get_plugin().get_port(
                context.get_admin_context(), port.id
            )
        except exceptions.PortNotFound:
            return False
        now = port_db.of_ids([port.id])
        if [each._replace(revision=port.revision) for each in now] != [port]:
            return False
        profile = shown[portbindings.PROFILE]
        old = profile.get(_KEY)
        new = {
            group: uuid
            for group, uuid in (old if isinstance(old, dict) else {}).items()
            if str(uuid).lower() not in {*replaced, *providers.values()}
        }
        # Nova looks a group up by the ID that Neutron makes from its rules.
        for group in shown['resource_request']['request_groups']:
            for name in group['resources'].keys() & providers.keys():
                new[group['id']] = providers[name]
        if new == old or _write(now[0], shown, {**profile, _KEY: new}):
            return True
    return False


@engine.transaction
def _write(
    connection: sa.Connection,
    port: Port,
    shown: Mapping[str, Any],
    profile: Mapping[str, Any],
) -> bool:
    """Write the profile and raise the revision, if that is still the same."""
    text, revision = json.dumps(profile), _attributes.c.revision_number
    claim = (
        _attributes.update()
        .where(_attributes.c.id == shown['standard_attr_id'])
        .where(revision == shown['revision_number'], revision == port.revision)
        .values(revision_number=revision + 1)
    )
    if len(text) > ml2.BINDING_PROFILE_LEN:
        return False
    if not connection.execute(claim).rowcount:
        return False
    connection.execute(
        _bindings.update()
        .where(_bindings.c.port_id == port.id)
        .where(_bindings.c.status == constants.ACTIVE)
        .values(profile=text)
    )
    return True
