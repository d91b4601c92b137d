"""Reasons not to load, each with what to change."""

from collections.abc import Iterable
from typing import Any

from neutron_rp_sync.db import models

_IN_TREE = (
    'placement',
    'neutron.services.placement_report.plugin.PlacementReportPlugin',
)


class CannotLoad(RuntimeError):
    """Neutron's launchers print a RuntimeError as one line, and exit."""

    def __init__(self, reason: str) -> None:
        super().__init__(f'The rp_sync service plugin cannot load: {reason}')


def check(service_plugins: Iterable[str], core_plugin: Any) -> None:
    for name in service_plugins:
        if name.strip() in _IN_TREE:
            raise CannotLoad(
                'it replaces the in-tree plugin, and the two would overwrite '
                f"each other. Remove '{name}' from [DEFAULT] service_plugins."
            )
    if not hasattr(core_plugin, 'mechanism_manager'):
        raise CannotLoad(
            "it needs ML2's mechanism drivers. Set [DEFAULT] core_plugin = "
            "ml2, or remove 'rp_sync' from [DEFAULT] service_plugins."
        )
    if missing := models.missing_from_database():
        raise CannotLoad(
            f'the database lacks {", ".join(missing)}. Run '
            '"neutron-db-manage upgrade heads".'
        )
