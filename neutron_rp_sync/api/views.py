"""Providers and their contents, as the API shows them."""

from collections.abc import Mapping
from typing import Any

from neutron_rp_sync.model.providers import Inventories, Observed


def resources(
    inventories: Inventories, usages: Mapping[str, int]
) -> dict[str, dict[str, int]]:
    return {
        name: {
            'total': inventory.total,
            'capacity': inventory.capacity,
            'used': usages.get(name, 0),
        }
        for name, inventory in sorted(inventories.items())
    }


def contents(observed: Observed) -> dict[str, Any]:
    return {
        'resources': resources(observed.inventories, observed.usages()),
        'traits': sorted(observed.traits),
        'consumers': [
            {'id': consumer, 'resources': dict(amounts)}
            for consumer, amounts in sorted(observed.allocations.items())
        ],
    }
