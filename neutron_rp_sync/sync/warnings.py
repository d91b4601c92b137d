"""Warnings about a report that is valid, but will not do what was meant."""

from collections.abc import Iterable, Iterator, Mapping

from neutron_lib import constants

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import OVN_AGENT_TYPE, ProviderKey
from neutron_rp_sync.model.providers import Inventory, Provider, physnet_names
from neutron_rp_sync.reporters.ownership import Stake, find_stake
from neutron_rp_sync.reporters.report import Report
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.text import short_name


def find_warnings(report: Report) -> list[problems.Problem]:
    return [
        *_unschedulable(report),
        *_trait_collisions(report),
    ]


def find_duplicates(
    peers: Iterable[Reporter],
    present: Mapping[ProviderKey, Provider],
    new_name: str,
) -> Iterator[problems.Problem]:
    """Warn of agents that offer a host's devices under its old name too."""
    for peer in peers:
        names = sorted(
            provider.name
            for key, provider in present.items()
            if find_stake(peer, key) is Stake.OFFERS
        )
        if names and peer.raw and not peer.closed:
            yield problems.duplicate_capacity(
                names, new_name, peer.id, peer.host
            )


def find_shared(
    reporter: Reporter, peers: Iterable[Reporter], hypervisor: str
) -> Iterator[problems.Problem]:
    """Warn if the chassis of several hosts offer bridges on one hypervisor."""
    hosts = {
        short_name(each.host): each.host
        for each in [*peers, reporter]
        if each.naming.agent_type == OVN_AGENT_TYPE
        and each.report
        and hypervisor in each.report.hypervisors_with_capacity
        and not (each.card or each.closed)
    }
    if len(hosts) > 1 and reporter.host in hosts.values():
        yield problems.shared_hypervisor(hypervisor, sorted(hosts.values()))


def _unschedulable(report: Report) -> Iterator[problems.Problem]:
    for key, offer in report.offers.items():
        name = report.naming.provider_name(*key)
        option = constants.RP_PP_INVENTORY_DEFAULTS
        if key.device is not None:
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
    for trait, names in physnet_names(report.mappings).items():
        if len(names) > 1 and trait in offered:
            yield problems.trait_collision(trait, names)
