"""Write the ``allocation`` of ports' ``binding:profile``, and keep the rest.

``update_port`` will not do: for any change of the profile it unbinds the port,
and if binding then fails the server is cut off.
"""

import functools
import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from neutron.db import models_v2
from neutron.objects.qos import rule
from neutron.plugins.ml2 import models as ml2
from neutron_lib import constants
from neutron_lib.db import standard_attr
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees.port import (
    BANDWIDTH_GROUP,
    PACKET_RATE_GROUP,
    Port,
)

_RULES = {
    BANDWIDTH_GROUP: rule.QosMinimumBandwidthRule,
    PACKET_RATE_GROUP: rule.QosMinimumPacketRateRule,
}
_bindings = ml2.PortBinding.__table__
_ports = models_v2.Port.__table__
_attributes: Any = standard_attr.StandardAttribute.__table__


def rewrite(
    context: Any, names: Iterable[tuple[Port, Mapping[str, str]]]
) -> list[tuple[Port, Any]]:
    """Return the new profile of each port whose profile must change.

    :param names: each port, with the provider for each kind of request group.
    """

    # Nova looks a group up by an ID that hashes its rules, in the order in
    # which this very query gives them to the QoS plugin.
    @functools.cache
    def list_rules(kind: str, policy_id: str) -> Any:
        return _RULES[kind].get_objects(context, qos_policy_id=policy_id)

    found = []
    for port, providers in names:
        profile = json.loads(port.profile or '{}')
        old, new = profile.pop('allocation', None) or {}, {}
        for kind in _RULES:
            if rules := port.policy_id and list_rules(kind, port.policy_id):
                group = str(
                    placement_utils.resource_request_group_uuid(
                        uuid.UUID(port.id), rules
                    )
                )
                kept = old.get(group) if isinstance(old, dict) else None
                if provider := providers.get(kind, kept):
                    new[group] = provider
        if new != old:
            found.append(
                (port, profile | ({'allocation': new} if new else {}))
            )
    return found


@engine.transaction
def write(
    connection: sa.Connection,
    profiles: Sequence[tuple[Port, Any]],
    revises: bool,
) -> list[Port]:
    """Store profiles. Return the ports that have changed since they were read.

    :param revises: whether to raise the ports' revision numbers.
    """
    changed = []
    for port, profile in profiles:
        update = _bindings.update().filter_by(
            port_id=port.id,
            status=constants.ACTIVE,
            host=port.host,
            profile=port.profile,
        )
        text = json.dumps(profile)
        if len(text) > ml2.BINDING_PROFILE_LEN or not (
            connection.execute(update.values(profile=text)).rowcount
        ):
            changed.append(port)
    if profiles and revises:
        ids = sa.select(_ports.c.standard_attr_id).where(
            _ports.c.id.in_([port.id for port, _ in profiles])
        )
        connection.execute(
            _attributes.update()
            .where(_attributes.c.id.in_(connection.scalars(ids).all()))
            .values(revision_number=_attributes.c.revision_number + 1)
        )
    return changed
