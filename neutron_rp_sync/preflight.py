"""Startup checks. Each failure's message says what to change."""

from collections.abc import Collection, Iterable
from typing import Any

from neutron_rp_sync import hooks
from neutron_rp_sync.db import models
from neutron_rp_sync.hooks import CannotLoad

_QOS = ('qos', 'neutron.services.qos.qos_plugin.QoSPlugin')
_IN_TREE = (
    'placement',
    'neutron.services.placement_report.plugin.PlacementReportPlugin',
)


def check(service_plugins: Collection[str], core_plugin: Any) -> None:
    if reason := (
        find_in_tree_plugin(service_plugins)
        or _find_other_core(core_plugin)
        or _find_missing_hook(service_plugins, core_plugin)
        or find_missing_migration()
    ):
        raise CannotLoad(reason)


def list_qos_plugins(service_plugins: Iterable[str]) -> list[str]:
    return [name for name in service_plugins if name.strip() in _QOS]


def find_in_tree_plugin(service_plugins: Iterable[str]) -> str | None:
    for name in service_plugins:
        if name.strip() in _IN_TREE:
            return (
                'it replaces the in-tree plugin, and the two would overwrite '
                f"each other. Remove '{name.strip()}' from [DEFAULT] "
                'service_plugins.'
            )
    return None


def _find_other_core(core_plugin: Any) -> str | None:
    if hasattr(core_plugin, 'mechanism_manager'):
        return None
    return (
        "it needs ML2's mechanism drivers. Set [DEFAULT] core_plugin = "
        "ml2, or remove 'rp_sync' from [DEFAULT] service_plugins."
    )


def _find_missing_hook(
    service_plugins: Collection[str], core_plugin: Any
) -> str | None:
    in_use = set(core_plugin.mechanism_manager.mech_drivers)
    if list_qos_plugins(service_plugins):
        in_use.add('qos')
    return hooks.find_missing(in_use)


def find_missing_migration() -> str | None:
    if missing := models.missing_from_database():
        return (
            f'the database lacks {", ".join(missing)}. Run '
            '"neutron-db-manage upgrade heads".'
        )
    return None
