"""Which provider carries a port, from what Neutron knows alone."""

import collections
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.guarantees import view
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.reporters.reporter import Reporter

_NIC_VIF_TYPES = (
    portbindings.VIF_TYPE_HW_VEB,
    portbindings.VIF_TYPE_HOSTDEV_PHY,
)
# These advertise the vnic types of SR-IOV, and bind them only with switchdev.
_BRIDGE_AGENT_TYPES = (constants.AGENT_TYPE_OVS, 'OVN Controller agent')


class Carried(NamedTuple):
    """What one group of a port's guarantee takes of one provider."""

    port: Port
    carrier: ProviderView
    resources: Amounts
    # False if it is counted on several devices, and runs on one of them.
    certain: bool


class Carriers:
    """The providers of some reporters: all that are around a port's host."""

    def __init__(
        self, reporters: Iterable[Reporter], disabled: Container[str]
    ) -> None:
        self._disabled = disabled
        self._by_name: dict[str, list[Reporter]] = collections.defaultdict(
            list
        )
        for reporter in reporters:
            for name in {name.casefold() for name in reporter.names}:
                self._by_name[name].append(reporter)
        # An lru_cache would make a cycle, and keep an audit's fleet alive.
        self._by_host: dict[str, list[ProviderView]] = {}
        self._peers: dict[tuple[ProviderNaming, str], list[Reporter]] = {}

    def list_peers(
        self, naming: ProviderNaming, hypervisor: str
    ) -> list[Reporter]:
        """List the reporters of one driver under one hypervisor."""
        if (naming, hypervisor) not in self._peers:
            self._peers[naming, hypervisor] = [
                each
                for each in self._by_name.get(hypervisor.casefold(), ())
                if each.naming == naming and hypervisor in each.hypervisors
            ]
        return self._peers[naming, hypervisor]

    def describe(
        self,
        naming: ProviderNaming,
        key: ProviderKey,
        listed: Provider | None = None,
    ) -> ProviderView:
        peers = self.list_peers(naming, key.hypervisor)
        return view.describe(naming, key, peers, self._disabled, listed)

    def on_host(self, host: str) -> list[ProviderView]:
        """List the providers of a host's agents, and of its hypervisors."""
        if host not in self._by_host:
            self._by_host[host] = self._find_on_host(host)
        return self._by_host[host]

    def carry(self, port: Port) -> list[Carried]:
        """List the providers that carry a bound port's guarantee.

        What its host enforces on the data plane alone is left out.
        """
        devices, found = self.find_devices(port), []
        for group in port.groups:
            carriers = (
                devices
                if group.on_device
                else self._find_agents(port, devices)
            )
            for carrier in carriers:
                resources = {
                    name: amount
                    for name, amount in group.resources.items()
                    if carrier.uuid in port.providers
                    or carrier.may_offer(name)
                }
                if resources:
                    found.append(
                        Carried(port, carrier, resources, len(carriers) == 1)
                    )
        return found

    def find_devices(self, port: Port) -> list[ProviderView]:
        """Find the bridge of any bound port, or the NICs that it may be on."""
        local = [c for c in self._list_for(port) if c.key.device is not None]
        named = [c for c in local if c.uuid in port.providers][:1]
        if named and named[0].is_nic and named[0].networks:
            # The same NIC is another provider after the host is renamed.
            device = named[0].key.device
            same = [c for c in local if c.is_nic and c.key.device == device]
            return named if named[0].is_open else _open(same)[:1] or named
        if _open(named):
            return named
        reaching = [
            each
            for each in local
            if each.is_offered and port.bound_trait in each.networks
        ]
        if port.vif_type in _NIC_VIF_TYPES:
            return (
                _one_for_each_device(c for c in reaching if c.is_nic) or named
            )
        bridges = [c for c in reaching if not c.is_nic]
        return _open(bridges) or named or bridges

    def list_left_to_nics(
        self, reporter: Reporter, key: ProviderKey, offloaded: Collection[str]
    ) -> frozenset[str]:
        """List the vnic traits that SR-IOV serves on a bridge's physnet."""
        offer = reporter.capacity_at(key)
        if not (offer and offer.physnet) or (
            reporter.naming.agent_type not in _BRIDGE_AGENT_TYPES
            or offer.physnet.casefold() in map(str.casefold, offloaded)
        ):
            return frozenset()
        return offer.traits & {
            trait
            for each in self._by_name.get(reporter.host.casefold(), ())
            if each.agent_type == constants.AGENT_TYPE_NIC_SWITCH
            and each.host.casefold() == reporter.host.casefold()
            and each.report
            and any(
                nic.inventories and nic.physnet == offer.physnet
                for nic in each.report.offers.values()
            )
            for trait in each.naming.vnic_traits
        }

    def _find_agents(
        self, port: Port, devices: Sequence[ProviderView]
    ) -> list[ProviderView]:
        """Find the agent providers that may carry a port's packet rate.

        It goes with the agent of the port's bridge.
        """
        is_nic = port.vif_type in _NIC_VIF_TYPES
        local = [c for c in self._list_for(port) if c.key.device is None]
        named = [c for c in local if c.uuid in port.providers][:1]
        offered = [c for c in local if c.is_offered and c.is_nic == is_nic]
        if devices:
            offered = [
                each
                for each in offered
                if any(each.naming == d.naming for d in devices)
            ]
        return _open(named) or _open(offered) or named or offered

    def _list_for(self, port: Port) -> list[ProviderView]:
        if port.bound_trait is None:
            return []
        vnic = placement_utils.vnic_type_trait(port.vnic_type)
        return [
            each
            for each in self.on_host(port.host.casefold())
            if each.uuid in port.providers or vnic in each.naming.vnic_traits
        ]

    def _find_on_host(self, host: str) -> list[ProviderView]:
        own = [
            r for r in self._by_name.get(host, ()) if r.host.casefold() == host
        ]
        hypervisors = {host} | {
            name.casefold()
            for reporter in own
            if reporter.report
            for name in reporter.report.hypervisors_with_capacity
        }
        around = {
            r.key: r
            for name in hypervisors
            for r in self._by_name.get(name, ())
        }
        found = {
            (reporter.naming, key)
            for reporter in around.values()
            for key in _list_known(reporter)
            if reporter.host.casefold() == host
            or not hypervisors.isdisjoint(_names_of(reporter, key.hypervisor))
        }
        views = [self.describe(naming, key) for naming, key in found]
        return sorted(views, key=lambda each: each.name)


def _list_known(reporter: Reporter) -> set[ProviderKey]:
    """List the providers that a reporter offers, maps or has withdrawn."""
    keys = {key for _, key, _ in reporter.last_written.providers()}
    if report := reporter.report:
        keys.update(report.offers)
        keys.update(
            ProviderKey(hypervisor, device)
            for hypervisor in reporter.hypervisors_written_to
            for devices in report.mappings.values()
            for device in devices
            if reporter.agent_type == constants.AGENT_TYPE_NIC_SWITCH
        )
    return keys


def _names_of(reporter: Reporter, hypervisor: str) -> Iterator[str]:
    former = reporter.last_written.tree(hypervisor).former_names
    return map(str.casefold, (hypervisor, *former))


def _open(carriers: Iterable[ProviderView]) -> list[ProviderView]:
    return [carrier for carrier in carriers if carrier.is_open]


def _one_for_each_device(nics: Iterable[ProviderView]) -> list[ProviderView]:
    """Keep one provider for each NIC, an open one if there is one.

    A NIC of a renamed host has a closed provider, and an open one.
    """
    open_last = sorted(nics, key=lambda nic: nic.is_open)
    return list({nic.key.device: nic for nic in open_last}.values())
