"""Limit the guarantees of each project, through Neutron's own quota API.

A request is refused only if it adds to a quota that would then be exceeded.
So a project that is over its quota can still boot, move and shrink.
"""

import functools
import weakref
from collections.abc import Collection, Mapping
from typing import Any

from neutron import quota
from neutron.quota import resource, resource_registry
from neutron_lib import exceptions
from oslo_config import cfg
from oslo_log import log

from neutron_rp_sync import conf
from neutron_rp_sync.codes import Quota
from neutron_rp_sync.guarantees import counts, quota_usage
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.model.amounts import Amounts, excess, total
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

Shown = Mapping[str, Any]


def _count(name: str, context: Any, collection: str, project_id: str) -> int:
    return quota_usage.of_project(project_id).get(name, 0)


_RESOURCES = {
    name: resource.CountableResource(
        name, functools.partial(_count, name), f'quota_{name}', name
    )
    for name in map(str, Quota)
}
# By transaction and project, what is left of each limited quota. A bulk of
# ports then sums up its project once, and not once for each port.
_left: weakref.WeakKeyDictionary[Any, dict[str, dict[str, int]]] = (
    weakref.WeakKeyDictionary()
)


def register() -> None:
    cfg.CONF.register_opts(conf.QUOTA_OPTS, conf.QUOTA_GROUP)
    for name in _RESOURCES.keys() - resource_registry.get_all_resources():
        resource_registry.register_resource(_RESOURCES[name])


def read_limits(context: Any, project_id: str) -> dict[str, int]:
    """Return the project's limits, without the quotas that are unlimited."""
    driver = quota.QUOTAS.get_driver()
    found = driver.get_project_quotas(
        context.elevated(), _RESOURCES, project_id
    )
    return _limited(found)


def read_all_limits(
    context: Any, project_ids: Collection[str]
) -> dict[str, dict[str, int]]:
    """Like ``read_limits``, with no more statements for many projects."""
    if len(project_ids) <= 1:
        return {each: read_limits(context, each) for each in project_ids}
    driver, admin = quota.QUOTAS.get_driver(), context.elevated()
    usual = driver.get_default_quotas(admin, _RESOURCES, None)
    own = {
        each['project_id']: each
        for each in driver.get_all_quotas(admin, _RESOURCES) or ()
    }
    return {k: _limited(own.get(k, usual)) for k in project_ids}


def _limited(found: Mapping[str, int] | None) -> dict[str, int]:
    # Neutron's null driver returns nothing.
    return {
        k: v for k, v in (found or {}).items() if k in _RESOURCES and v >= 0
    }


def check_new_port(context: Any, port_id: str, project_id: str) -> None:
    """Refuse a port that was just inserted, in its transaction."""
    known = _left.setdefault(context.session.get_transaction(), {})
    if is_first := project_id not in known:
        known[project_id] = read_limits(context, project_id)
    if left := known[project_id]:
        added = quota_usage.of_port(port_id)
        # The first reading of the usage has this port in it.
        taken = _read_usage_alone(project_id) if is_first else added
        left.update({k: v - taken.get(k, 0) for k, v in left.items()})
        over = [k for k, v in left.items() if v < 0 and added.get(k)]
        _refuse(project_id, over)


class PortQuota:
    """The check of one port's update, before and in its transaction."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._limits: Amounts | None = None

    def check_early(self, old: Shown, new: Shown) -> None:
        """Refuse before anything is claimed in Placement."""
        if added := self._find_added(old, new):
            project = old['project_id']
            used = total([quota_usage.of_project(project), added])
            _refuse_over(project, self._limits or {}, used, added)

    def check(self, old: Shown, new: Shown) -> None:
        if new.get('resource_request') and (
            added := self._find_added(old, new)
        ):
            project = old['project_id']
            used = _read_usage_alone(project)
            _refuse_over(project, self._limits or {}, used, added)

    def _find_added(self, old: Shown, new: Shown) -> Amounts:
        """Return what the update adds to the quotas that have a limit."""
        before, after = (
            policy if is_counted else None
            for policy, is_counted in map(port_db.describe_policy, (old, new))
        )
        if after in (None, before):
            return {}
        if self._limits is None:
            self._limits = read_limits(self._context, old['project_id'])
        if not self._limits:
            return {}
        added = excess(*map(quota_usage.of_policy, (after, before)))
        return {k: v for k, v in added.items() if k in self._limits}


def check_projects(
    context: Any, projects: Collection[str], grown: Collection[str]
) -> None:
    """Refuse a change of a network or a rule, in its transaction.

    :param grown: the quotas of which each affected port takes more now.
    """
    for project, limits in read_all_limits(context, projects).items():
        if limits.keys() & grown:
            _refuse_over(project, limits, _read_usage_alone(project), grown)


def _read_usage_alone(project_id: str) -> Amounts:
    """Read a usage, and have Neutron retry if a rival adds to it meanwhile.

    Neutron's own reservations count objects, and cannot guard an amount.
    """
    counts.add_one(counts.read([make_digest(project_id)]))
    return quota_usage.of_project(project_id)


def _refuse_over(
    project_id: str, limits: Amounts, used: Amounts, grown: Collection[str]
) -> None:
    over = [k for k in grown if k in limits and used.get(k, 0) > limits[k]]
    _refuse(project_id, over)


def _refuse(project_id: str, names: Collection[str]) -> None:
    if names:
        # ``OverQuota`` names no project. For a rule or a shared network, the
        # project may differ from the caller's, so the log names it.
        LOG.info(
            'Refused a guarantee: project %s would exceed its quota of %s',
            quote(project_id),
            ', '.join(sorted(names)),
        )
        raise exceptions.OverQuota(overs=sorted(names))
