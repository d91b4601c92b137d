"""Warnings about a report that is valid, but will not do what was meant."""

import collections
from collections.abc import Iterator

from neutron_lib import constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Inventory
from neutron_rp_sync.model.report import Report


def about(report: Report) -> list[problems.Problem]:
    return [
        *(
            problems.host_mismatch(hypervisor, report.host)
            for hypervisor in sorted(report.required - {report.host})
        ),
        *_unschedulable(report),
        *_trait_collisions(report),
    ]


def _unschedulable(report: Report) -> Iterator[problems.Problem]:
    for position, offer in report.offers.items():
        name = report.driver.provider_name(*position)
        option = constants.RP_PP_INVENTORY_DEFAULTS
        if position.device is not None:
            option = constants.RP_INVENTORY_DEFAULTS
            if offer.inventories and name.count(':') != 2:
                yield problems.unschedulable(
                    name,
                    'it splits the name at exactly two colons',
                    'Use a device and a hypervisor with no colon in the name',
                )
        reasons = map(_why_nothing_fits, offer.inventories.values())
        for reason in dict.fromkeys(filter(None, reasons)):
            yield problems.unschedulable(name, reason, f'Correct {option}')


def _why_nothing_fits(inventory: Inventory) -> str | None:
    if inventory.allocation_ratio == 0:
        return 'allocation_ratio is 0'
    if inventory.reserved == inventory.total:
        return f'reserved equals the total of {inventory.total}'
    step = inventory.step_size
    smallest = -(-inventory.min_unit // step) * step
    for limit, what in (
        (inventory.capacity, 'the capacity'),
        (inventory.max_unit, 'max_unit'),
    ):
        if smallest > limit:
            return (
                f'min_unit and step_size allow no less than {smallest}, '
                f'and {what} is {limit}'
            )
    return None


def _trait_collisions(report: Report) -> Iterator[problems.Problem]:
    offered = {
        trait
        for offer in report.offers.values()
        if offer.inventories
        for trait in offer.traits
    }
    physnets = collections.defaultdict(list)
    for physnet in report.physnets:
        physnets[placement_utils.physnet_trait(physnet)].append(physnet)
    for trait, names in physnets.items():
        if len(names) > 1 and trait in offered:
            yield problems.trait_collision(trait, sorted(names))
