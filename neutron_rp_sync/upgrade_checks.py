"""What ``neutron-status upgrade check`` checks for this plugin."""

import functools
from collections.abc import Callable

from neutron_lib.utils import upgrade_checks
from oslo_config import cfg
from oslo_upgradecheck.upgradecheck import Code, Result

from neutron_rp_sync import conf, preflight
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import NETWORK_PREFIX
from neutron_rp_sync.nova import client
from neutron_rp_sync.placement.allocations import AllocationClient
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.transport import Transport

_OUR_NAMES = {'rp_sync', 'neutron_rp_sync.service.ResourceProviderSyncPlugin'}
_REMOVED = [cfg.StrOpt('assist_binding'), cfg.StrOpt('sync_ovn_chassis')]

_Find = Callable[[], str | None]


class Checks(upgrade_checks.BaseChecks):
    def get_checks(self) -> list[tuple[str, Callable[[object], Result]]]:
        checks: list[tuple[str, _Find, Code]] = [
            ('service plugins', _find_in_tree_plugin, Code.FAILURE),
            ('database', preflight.find_missing_migration, Code.FAILURE),
            ('removed options', _find_removed_options, Code.WARNING),
            ('access to Nova', _find_nova_fault, Code.WARNING),
            ('access to Placement', _find_placement_fault, Code.WARNING),
        ]
        return [
            (f'rp_sync: {name}', functools.partial(_run, find, code))
            for name, find, code in checks
        ]


def _run(find: _Find, code: Code, checker: object) -> Result:
    # Neutron runs these checks whenever the package is installed. If the
    # plugin is not enabled, they must not block Neutron's upgrade.
    if not _OUR_NAMES & {name.strip() for name in cfg.CONF.service_plugins}:
        return Result(Code.SUCCESS, 'rp_sync is not in service_plugins.')
    fault = find()
    if fault is None:
        return Result(Code.SUCCESS)
    return Result(code, fault[0].upper() + fault[1:])


def _find_in_tree_plugin() -> str | None:
    return preflight.find_in_tree_plugin(cfg.CONF.service_plugins)


def _find_removed_options() -> str | None:
    cfg.CONF.register_opts(_REMOVED, conf.GROUP)
    group = cfg.CONF[conf.GROUP]
    names = [opt.name for opt in _REMOVED if group[opt.name] is not None]
    if not names:
        return None
    return f'Delete from [rp_sync] what has no effect: {", ".join(names)}.'


def _find_nova_fault() -> str | None:
    nova = client.Nova(cfg.CONF, conf.load(cfg.CONF).request_timeout)
    try:
        # Nova lists migrations only for admins, so this tests our role too.
        next(nova.list_migrations(None, limit='1'), None)
    except client.NovaAbsent:
        pass
    except client.NovaError as error:
        return str(error)
    except client.BAD_REPLY_ERRORS:
        return client.BAD_REPLY
    return None


def _find_placement_fault() -> str | None:
    seconds = conf.load(cfg.CONF).request_timeout
    placement = Placement(Transport.load(cfg.CONF, seconds))
    try:
        # /reshaper cannot tell a wrong password from a missing role.
        placement.list_traits(NETWORK_PREFIX)
        if AllocationClient(placement).may_reshape():
            return None
    except problems.SyncError as error:
        return str(error)
    return "Give the user in Neutron's [placement] options the service role."
