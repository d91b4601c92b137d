"""What Placement must hold, worked out from the reports alone.

It uses none of the product's code.
"""

import dataclasses

from tests.harness.cloud import EGRESS, INGRESS, PACKETS

INVALID = 'fast'
OUR_CLASSES = (EGRESS, INGRESS, PACKETS)
OUR_TRAITS = ('CUSTOM_PHYSNET_', 'CUSTOM_VNIC_TYPE_')


@dataclasses.dataclass
class Report:
    # By bridge: its hypervisor, physnet, egress and ingress.
    bridges: dict
    # By hypervisor.
    rates: dict


@dataclasses.dataclass
class Reporter:
    # An agent goes by its host. A chassis has a name of its own.
    name: str
    host: str
    # As in the names of providers.
    kind: str
    report: Report = None
    # Counts up with each start, across the cloud.
    started: int = 0
    # Whether Neutron has a row for it.
    exists: bool = False
    # A chassis that has left OVN, and is still listed.
    vanished: bool = False
    # Each hypervisor that it has ever given capacity.
    has_named: set = dataclasses.field(default_factory=set)

    @property
    def offers(self):
        """By provider name: the totals, and the physnet's trait."""
        offers = {
            f'{hypervisor}:{self.kind}': ({PACKETS: rate}, set())
            for hypervisor, rate in self.report.rates.items()
            if rate
        }
        for name, bridge in self.report.bridges.items():
            hypervisor, physnet, egress, ingress = bridge
            totals = {EGRESS: egress, INGRESS: ingress}
            if any(totals.values()) and INVALID not in totals.values():
                offers[f'{hypervisor}:{self.kind}:{name}'] = (
                    {k: total for k, total in totals.items() if total},
                    {f'CUSTOM_PHYSNET_{physnet.upper()}'},
                )
        return offers

    @property
    def hypervisors(self):
        return {hypervisor_of(name) for name in self.offers}


def hypervisor_of(name):
    return name.split(':')[0]


def is_ours(name):
    return ':' in name


def foreign_things(providers):
    """Collect all that the plugin may never change."""
    things = set()
    for name, provider in providers.items():
        uuid = provider.uuid
        things |= {(uuid, *each) for each in provider.allocations.items()}
        things |= {
            (uuid, trait)
            for trait in provider.traits
            if not trait.startswith(OUR_TRAITS)
        }
        things |= {
            (uuid, resource_class, inventory['total'])
            for resource_class, inventory in provider.inventories.items()
            if resource_class not in OUR_CLASSES
        }
        if not is_ours(name):
            things.add((uuid, name, provider.generation))
    return things


def open_totals(provider):
    """Leave out the pins."""
    return {
        name: inventory['total']
        for name, inventory in provider.inventories.items()
        if name in OUR_CLASSES and inventory['reserved'] < inventory['total']
    }


def winners(reporters):
    """By provider name, the reporter that started last of those with it."""
    return {
        name: reporter
        for reporter in sorted(reporters, key=lambda each: each.started)
        for name in reporter.offers
    }


def check_offer(providers, name, totals, physnet_traits):
    provider = providers.get(name)
    assert provider, f'{name} is missing'
    assert provider.parent == name.rpartition(':')[0], (name, provider)
    assert provider.root == hypervisor_of(name), (name, provider)
    assert open_totals(provider) == totals, (name, totals, provider)
    found = {t for t in provider.traits if t.startswith('CUSTOM_PHYSNET_')}
    assert found == physnet_traits, (name, physnet_traits, provider)
    assert 'CUSTOM_VNIC_TYPE_NORMAL' in provider.traits, (name, provider)


def check_withdrawn(name, provider):
    # A pin that has lost its traits takes no port either.
    has_traits = any(t.startswith(OUR_TRAITS) for t in provider.traits)
    assert not (open_totals(provider) and has_traits), (
        f'{name} is not withdrawn: {provider}'
    )


def check_pins(name, provider):
    """After an audit, each pin is what is allocated, and no more."""
    used = provider.used()
    for resource_class, inventory in provider.inventories.items():
        if inventory['reserved'] == inventory['total']:
            assert inventory['total'] == used.get(resource_class), (
                f'{name} has a pin that is too large: {provider}'
            )


def yield_to_live_chassis(reporters):
    """Take from each vanished chassis the bridges that it must give up."""

    def succeeds(live, old, bridge):
        bridges = live.report.bridges
        named = {each[0] for each in bridges.values()}
        hypervisor = old.report.bridges[bridge][0]
        if INVALID in bridges.get(bridge, ()):
            return False
        return hypervisor in named or (
            not named and live.host in (hypervisor, old.host)
        )

    live = [each for each in reporters if not each.vanished]
    for old in reporters:
        for bridge in list(old.report.bridges) if old.vanished else ():
            if any(succeeds(each, old, bridge) for each in live):
                del old.report.bridges[bridge]
