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
    dead: bool = False
    enabled: bool = True
    # Whether Neutron's row says that it is closed, as last read.
    closed: bool = False
    # Each hypervisor that it has ever given capacity.
    has_named: set = dataclasses.field(default_factory=set)

    @property
    def alive(self):
        return self.exists and not (self.dead or self.vanished)

    @property
    def can_bind(self):
        return self.alive and self.enabled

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


@dataclasses.dataclass
class Port:
    server: str
    host: str
    trait: str
    # The name of the provider in its profile.
    named: str
    amount: int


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
    """Leave out the pins, and what is closed."""
    return {
        name: inventory['total']
        for name, inventory in provider.inventories.items()
        if name in OUR_CLASSES and inventory['reserved'] < inventory['total']
    }


def winners(reporters):
    """By provider name, the open reporter that started last, or else any."""
    return {
        name: reporter
        for reporter in sorted(
            reporters, key=lambda r: (not r.closed, r.started)
        )
        for name in reporter.offers
    }


def check_offer(providers, name, totals, physnet_traits, closed, promised):
    """:param promised: whether a port may have a reservation there."""
    provider = providers.get(name)
    assert provider, f'{name} is missing'
    assert provider.parent == name.rpartition(':')[0], (name, provider)
    assert provider.root == hypervisor_of(name), (name, provider)
    for resource_class, total in totals.items():
        inventory = provider.inventories.get(resource_class, {})
        assert inventory.get('total') == total, (name, totals, provider)
        if closed:
            assert inventory['reserved'] == total, (
                f'{name} is open: {provider}'
            )
        elif not (promised and resource_class == EGRESS):
            assert not inventory['reserved'], f'{name} is closed: {provider}'
    assert open_totals(provider).keys() <= totals.keys(), (name, provider)
    found = {t for t in provider.traits if t.startswith('CUSTOM_PHYSNET_')}
    assert found == physnet_traits, (name, physnet_traits, provider)
    assert 'CUSTOM_VNIC_TYPE_NORMAL' in provider.traits, (name, provider)


def check_withdrawn(name, provider):
    # A pin that has lost its traits takes no port either.
    has_traits = any(t.startswith(OUR_TRAITS) for t in provider.traits)
    assert not (open_totals(provider) and has_traits), (
        f'{name} is not withdrawn: {provider}'
    )


def check_pins(name, provider, offered=()):
    """After an audit, each pin is what is allocated, and no more."""
    used = provider.used()
    for resource_class, inventory in provider.inventories.items():
        if resource_class in OUR_CLASSES and resource_class not in offered:
            assert inventory['total'] == used.get(resource_class), (
                f'{name} has a pin that is too large: {provider}'
            )


def check_promises(providers, reporter, ports, open_names):
    """No more is free on a bridge than its ports have left of its capacity."""

    def is_on(port, name, traits):
        _, named_traits = reporter.offers.get(port.named, ({}, {port.trait}))
        if port.named in open_names and port.trait in named_traits:
            return port.named == name
        # Its bridge is closed, or is mapped to another physnet now.
        return port.trait in traits

    for name, (totals, traits) in reporter.offers.items():
        if name in open_names and EGRESS in totals:
            promised = sum(
                port.amount
                for port in ports
                if port.host == reporter.host and is_on(port, name, traits)
            )
            provider = providers[name]
            reserved = provider.inventories[EGRESS]['reserved']
            free = totals[EGRESS] - reserved - provider.used().get(EGRESS, 0)
            assert free <= max(totals[EGRESS] - promised, 0), (
                f'{name} is oversold, with {promised} promised: {provider}'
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

    live = [each for each in reporters if not (each.vanished or each.dead)]
    for old in reporters:
        for bridge in list(old.report.bridges) if old.vanished else ():
            if any(succeeds(each, old, bridge) for each in live):
                del old.report.bridges[bridge]
