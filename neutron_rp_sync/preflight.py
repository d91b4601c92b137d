"""Startup checks. Each failure's message says what to change."""

from collections.abc import Collection, Iterable
from typing import Any

from neutron_rp_sync import hooks
from neutron_rp_sync.db import models

_IN_TREE = (
    'placement',
    'neutron.services.placement_report.plugin.PlacementReportPlugin',
)


class CannotLoad(RuntimeError):
    """A failed check. Neutron prints a RuntimeError as one line, and exits."""

    def __init__(self, reason: str) -> None:
        super().__init__(f'The rp_sync service plugin cannot load: {reason}')


def check(service_plugins: Collection[str], core_plugin: Any) -> None:
    if reason := (
        find_in_tree_plugin(service_plugins)
        or _find_other_core(core_plugin)
        or _find_missing_hook(service_plugins, core_plugin)
        or find_missing_migration()
    ):
        raise CannotLoad(reason)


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
    # ``service_plugins`` may name the QoS plugin by alias or by class path.
    if any('qos' in name.lower() for name in service_plugins):
        in_use.add('qos')
    return hooks.find_missing(in_use)


def find_missing_migration() -> str | None:
    if missing := models.missing_from_database():
        return (
            f'the database lacks {", ".join(missing)}. Run '
            '"neutron-db-manage upgrade heads".'
        )
    return None
