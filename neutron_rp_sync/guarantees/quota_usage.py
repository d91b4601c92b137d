"""Sum up the guarantees of a project's ports, bound or not, for its quota."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from neutron.db import models_v2
from neutron.db.qos import models as qos
from neutron.plugins.ml2 import models as ml2
from neutron_lib import constants

from neutron_rp_sync.codes import Quota
from neutron_rp_sync.db import engine
from neutron_rp_sync.model.amounts import (
    BANDWIDTH,
    PACKET_RATE,
    Amounts,
    total,
)

# By resource class, the quota that it counts toward.
QUOTAS: Mapping[str, str] = {
    BANDWIDTH[constants.EGRESS_DIRECTION]: Quota.EGRESS.value,
    BANDWIDTH[constants.INGRESS_DIRECTION]: Quota.INGRESS.value,
    **dict.fromkeys(PACKET_RATE.values(), Quota.PACKET_RATE.value),
}

_ports = models_v2.Port.__table__
_bindings = ml2.PortBinding.__table__
_of_port = qos.QosPortPolicyBinding.__table__
_of_network = qos.QosNetworkPolicyBinding.__table__
_POLICY = sa.func.coalesce(_of_port.c.policy_id, _of_network.c.policy_id)
# Bytes are compared, since both databases would ignore letter case in text.
_IS_NEUTRONS = sa.or_(
    *(
        sa.func.substr(_ports.c.device_owner, 1, len(prefix)).cast(
            sa.LargeBinary
        )
        == prefix.encode()
        for prefix in constants.DEVICE_OWNER_PREFIXES
    )
)
# As ``_counts`` in reader.py: a network's policy is no guarantee of Neutron's
# own ports, unless Nova has named a provider for one.
_COUNTS = sa.or_(
    _of_port.c.policy_id.is_not(None),
    ~_IS_NEUTRONS,
    sa.exists().where(
        _bindings.c.port_id == _ports.c.id,
        _bindings.c.profile.contains('"allocation"'),
    ),
)
_PORTS = (
    sa.select()
    .outerjoin_from(_ports, _of_port, _of_port.c.port_id == _ports.c.id)
    .outerjoin(_of_network, _of_network.c.network_id == _ports.c.network_id)
    .where(_COUNTS)
)


_HAS_NO_HOST = ~sa.exists().where(
    _bindings.c.port_id == _ports.c.id, _bindings.c.host != ''
)


def of_project(project_id: str) -> Amounts:
    """Return the usage of each quota."""
    return _of_ports(engine.is_one_of(_ports.c.project_id, [project_id]))


def of_port(port_id: str) -> Amounts:
    return _of_ports(_ports.c.id == port_id)


def of_policy(policy_id: str | None) -> Amounts:
    """Return what one port of this policy takes of each quota."""
    return _sum_up({policy_id: 1} if policy_id else {})


def list_projects_on(network_id: str, unbound: bool = False) -> list[str]:
    """List the projects with a port that goes by this network's policy.

    :param unbound: to look only at the ports that have no host.
    """
    inherits = _of_port.c.policy_id.is_(None)
    return _list_projects(unbound, inherits, _ports.c.network_id == network_id)


def list_projects_under(policy_id: str, unbound: bool = False) -> list[str]:
    """Like ``list_projects_on``, for the ports that go by this policy."""
    inherits = _of_port.c.policy_id.is_(None)
    # Apart, so that each can use an index.
    own = _list_projects(unbound, _of_port.c.policy_id == policy_id)
    others = _list_projects(
        unbound, inherits, _of_network.c.policy_id == policy_id
    )
    return sorted({*own, *others})


def _of_ports(condition: Any) -> Amounts:
    query = (
        _PORTS.add_columns(_POLICY.label('policy'), sa.func.count())
        .where(condition, _POLICY.is_not(None))
        .group_by('policy')
    )
    return _sum_up(dict(engine.fetch(query)))


def _list_projects(unbound: bool, *conditions: Any) -> list[str]:
    query = _PORTS.add_columns(_ports.c.project_id).where(*conditions)
    if unbound:
        query = query.where(_HAS_NO_HOST)
    return sorted(row.project_id for row in engine.fetch(query.distinct()))


def _sum_up(ports: Mapping[str, int]) -> Amounts:
    """:param ports: by policy, how many ports have it."""
    query = sa.union_all(
        *(
            sa.select(
                amount.class_.qos_policy_id, sa.literal(QUOTAS[name]), amount
            )
            .where(amount.class_.qos_policy_id.in_(ports))
            .where(amount.class_.direction == direction)
            for amount, directions in (
                (qos.QosMinimumBandwidthRule.min_kbps, BANDWIDTH),
                (qos.QosMinimumPacketRateRule.min_kpps, PACKET_RATE),
            )
            for direction, name in directions.items()
        )
    )
    rules = engine.fetch(query) if ports else ()
    return total(
        {name: ports[policy] * (amount or 0)} for policy, name, amount in rules
    )
