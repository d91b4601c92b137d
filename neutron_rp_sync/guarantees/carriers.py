"""Which provider carries a port, from what Neutron knows alone."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.amounts import Amounts
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Inventories
from neutron_rp_sync.reporters.reporter import Reporter

_NIC_VIF_TYPES = (
    portbindings.VIF_TYPE_HW_VEB,
    portbindings.VIF_TYPE_HOSTDEV_PHY,
)
# These advertise the vnic types of SR-IOV, and bind them only with switchdev.
_BRIDGE_AGENT_TYPES = (constants.AGENT_TYPE_OVS, 'OVN Controller agent')


@dataclasses.dataclass(frozen=True)
class Carrier:
    """One of our providers, as the reporter that decides on it has it."""

    uuid: str
    key: ProviderKey
    reporter: Reporter
    # A ClosedReason.
    closed: str | None

    @property
    def name(self) -> str:
        return self.reporter.naming.provider_name(*self.key)

    @property
    def inventories(self) -> Inventories:
        """As reported: none if it is withdrawn, or its report is at fault."""
        offer = self.reporter.capacity_at(self.key)
        return offer.inventories if offer else {}

    @functools.cached_property
    def is_offered(self) -> bool:
        return bool(self.inventories) or self.reporter.freezes(self.key)

    @functools.cached_property
    def is_frozen(self) -> bool:
        """Whether it keeps old totals, which only Placement knows."""
        has_report = self.reporter.report is not None
        return has_report and self.is_offered and not self.inventories

    @property
    def is_open(self) -> bool:
        return self.is_offered and not self.closed

    @property
    def is_nic(self) -> bool:
        return self.reporter.agent_type == constants.AGENT_TYPE_NIC_SWITCH

    @functools.cached_property
    def networks(self) -> set[str]:
        """The traits of the physnet and the tunnel that its device is on."""
        report, device = self.reporter.report, self.key.device
        traits = {
            placement_utils.physnet_trait(physnet)
            for physnet, devices in (report.mappings.items() if report else ())
            if device in devices
        }
        if device == self.reporter.naming.tunnel_device:
            traits.add(placement_constants.TRAIT_NETWORK_TUNNEL)
        return traits


class Carried(NamedTuple):
    """What one group of a port's guarantee takes of one provider."""

    port: Port
    carrier: Carrier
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
        self._by_host: dict[str, list[Carrier]] = {}

    def on_host(self, host: str) -> list[Carrier]:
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
                    or name in carrier.inventories
                    or carrier.is_frozen
                }
                if resources:
                    found.append(
                        Carried(port, carrier, resources, len(carriers) == 1)
                    )
        return found

    def find_devices(self, port: Port) -> list[Carrier]:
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
        self, port: Port, devices: Sequence[Carrier]
    ) -> list[Carrier]:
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
                if any(
                    each.reporter.naming == d.reporter.naming for d in devices
                )
            ]
        return _open(named) or _open(offered) or named or offered

    def _list_for(self, port: Port) -> list[Carrier]:
        if port.bound_trait is None:
            return []
        vnic = placement_utils.vnic_type_trait(port.vnic_type)
        return [
            each
            for each in self.on_host(port.host.casefold())
            if each.uuid in port.providers
            or vnic in each.reporter.naming.vnic_traits
        ]

    def _find_on_host(self, host: str) -> list[Carrier]:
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
        found = [
            carrier
            for reporter in around.values()
            for carrier in self._list_carriers(reporter)
            if reporter.host.casefold() == host
            or not hypervisors.isdisjoint(_names_of(carrier))
        ]
        # As in a sync: capacity beats none, and then the last in order wins.
        found.sort(key=lambda c: (c.is_offered, c.reporter.start_order))
        return list({carrier.uuid: carrier for carrier in found}.values())

    def _list_carriers(self, reporter: Reporter) -> Iterator[Carrier]:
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
        for key in sorted(keys, key=str):
            uuid = reporter.naming.provider_uuid(*key)
            closed = reporter.closed if report else ClosedReason.ORPHANED
            if uuid in self._disabled:
                closed = ClosedReason.DISABLED
            yield Carrier(uuid, key, reporter, closed)


def _names_of(carrier: Carrier) -> Iterator[str]:
    hypervisor = carrier.key.hypervisor
    former = carrier.reporter.last_written.tree(hypervisor).former_names
    return map(str.casefold, (hypervisor, *former))


def _open(carriers: Iterable[Carrier]) -> list[Carrier]:
    return [carrier for carrier in carriers if carrier.is_open]


def _one_for_each_device(nics: Iterable[Carrier]) -> list[Carrier]:
    """Keep one provider for each NIC, an open one if there is one.

    A NIC of a renamed host has a closed provider, and an open one.
    """
    open_last = sorted(nics, key=lambda nic: nic.is_open)
    return list({nic.key.device: nic for nic in open_last}.values())
