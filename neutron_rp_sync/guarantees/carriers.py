"""Find a bound port's *carrier*: the provider that the port really runs on.

The carrier can differ from the provider in ``binding:profile``, for example
after a bridge is replaced or a host is renamed. Only Neutron's data is used. A
reporter is an agent or an OVN chassis. A provider is *open* if it has capacity
and takes new ports, and *closed* if it is held back from them.
"""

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
from neutron_rp_sync.model.naming import (
    OVN_AGENT_TYPE,
    ProviderKey,
    ProviderNaming,
)
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.text import short_name

_NIC_VIF_TYPES = (
    portbindings.VIF_TYPE_HW_VEB,
    portbindings.VIF_TYPE_HOSTDEV_PHY,
)
# The SR-IOV driver binds these, unless the NIC has hardware offload.
_NIC_VNIC_TYPES = (
    portbindings.VNIC_DIRECT,
    portbindings.VNIC_MACVTAP,
    portbindings.VNIC_DIRECT_PHYSICAL,
    portbindings.VNIC_ACCELERATOR_DIRECT,
)
# These drivers advertise SR-IOV's vnic types, but can bind such ports only
# with hardware offload (switchdev).
_BRIDGE_AGENT_TYPES = (constants.AGENT_TYPE_OVS, OVN_AGENT_TYPE)


class Carried(NamedTuple):
    """What one request group of a port needs from one provider."""

    port: Port
    carrier: ProviderView
    resources: Amounts
    # False if the port could be on any of several providers, and so is counted
    # on each of them.
    certain: bool


class Carriers:
    """Maps ports to providers. Needs every reporter of the ports' hosts."""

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
        # Plain dicts as caches. An lru_cache of a bound method would form a
        # reference cycle, and keep all reporters in memory after an audit.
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

        A resource class that the host does not report is left out, unless the
        port's profile names the provider. Only the data plane enforces it.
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
        """Find a bound port's bridge, or the NICs that the port may be on."""
        local = [c for c in self._list_for(port) if c.key.device is not None]
        named = [c for c in local if c.uuid in port.providers][:1]
        if named and named[0].is_nic and named[0].networks:
            # After a host is renamed, the NIC has a new provider. Prefer it if
            # the provider in the port's profile is no longer open.
            device = named[0].key.device
            same = [c for c in local if c.is_nic and c.key.device == device]
            return named if named[0].is_open else _open(same)[:1] or named
        if _open(named) and not _is_astray(port, named[0]):
            return named
        reaching = [
            each
            for each in local
            if each.is_offered
            and port.bound_trait in each.networks
            and each.card == port.card
        ]
        if port.vif_type in _NIC_VIF_TYPES:
            return (
                _one_for_each_device(c for c in reaching if c.is_nic) or named
            )
        bridges = [c for c in reaching if not c.is_nic]
        own = [c for c in bridges if _is_offered_by_host(c, port.host)]
        return _open(own) or _open(bridges) or named or bridges

    def predict_binding(self, port: Port, networks: Iterable[str]) -> Port:
        """Return a port that has a host as ML2 is about to bind it.

        :param networks: the traits of the segments that it may use, in order.
        """
        is_nic = (
            port.vnic_type in _NIC_VNIC_TYPES
            and 'switchdev' not in port.profile
        )
        reached = {
            trait
            for each in self._by_name.get(port.host.casefold(), ())
            if each.card == port.card
            and (each.agent_type == constants.AGENT_TYPE_NIC_SWITCH) == is_nic
            for trait in each.networks
        }
        return port._replace(
            bound_trait=next((t for t in networks if t in reached), None),
            vif_type=_NIC_VIF_TYPES[0]
            if is_nic
            else portbindings.VIF_TYPE_OVS,
        )

    def list_unbindable(
        self, reporter: Reporter, key: ProviderKey, offloaded: Collection[str]
    ) -> frozenset[str]:
        """List the vnic traits of its driver that a provider cannot bind."""
        own = reporter.report.unbindable if reporter.report else frozenset()
        if key.device is not None:
            return own | self._list_left_to_nics(reporter, key, offloaded)
        # All reporters of a hypervisor share its agent provider.
        return own.intersection(
            *(
                each.report.unbindable
                for each in self.list_peers(reporter.naming, key.hypervisor)
                if each.report and each.report.list_offered(key.hypervisor)
            )
        )

    def _list_left_to_nics(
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
            and each.report.mappings.get(offer.physnet)
            for trait in each.naming.vnic_traits
        }

    def _find_agents(
        self, port: Port, devices: Sequence[ProviderView]
    ) -> list[ProviderView]:
        """Find the agent providers that may carry a port's packet rate.

        Unless the port's profile names an open one, the rate counts on the
        agent that has the port's bridge.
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
    """List the providers in a reporter's report or in its stored records.

    For an SR-IOV agent, add each mapped NIC, even without a bandwidth.
    """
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
    host = short_name(hypervisor) if reporter.card else hypervisor
    return map(str.casefold, (hypervisor, host, *former))


def _is_astray(port: Port, named: ProviderView) -> bool:
    """Tell whether a port is not bound on the bridge that it names."""
    # With hierarchical binding, a port asks for one segment and is bound on
    # another. It then stays on the provider that it names.
    return named.card != port.card or (
        port.bound_trait not in named.networks
        and any(port.bound_trait in group.traits for group in port.groups)
    )


def _is_offered_by_host(bridge: ProviderView, host: str) -> bool:
    return any(
        each.host.casefold() == host.casefold()
        and each.capacity_at(bridge.key)
        for each in bridge.peers
    )


def _open(carriers: Iterable[ProviderView]) -> list[ProviderView]:
    return [carrier for carrier in carriers if carrier.is_open]


def _one_for_each_device(nics: Iterable[ProviderView]) -> list[ProviderView]:
    """Keep one provider for each NIC, preferring an open provider.

    After a host is renamed, each NIC has an old provider and a new one.
    """
    open_last = sorted(nics, key=lambda nic: nic.is_open)
    return list({nic.key.device: nic for nic in open_last}.values())
