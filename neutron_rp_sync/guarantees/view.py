"""``ProviderView``: a provider as the sync, the API and admission see it.

A reporter is an agent or an OVN chassis. A provider's *owner* is the reporter
whose report decides its traits and inventories.
"""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from neutron_lib import constants
from neutron_lib.placement import constants as placement_constants

from neutron_rp_sync.closing.reason import find_closed_reason
from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.guarantees.port import BANDWIDTH_GROUP, PACKET_RATE_GROUP
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import (
    Inventories,
    Provider,
    Summary,
    segment_trait,
)
from neutron_rp_sync.reporters.ownership import Stake, find_owner, find_stake
from neutron_rp_sync.reporters.report import Offer
from neutron_rp_sync.reporters.reporter import Reporter


class ProviderView(NamedTuple):
    """One of the plugin's providers. Build it with ``describe``.

    The fields up to ``closed`` need only Neutron's database, so that admission
    can use them inside a transaction. ``providers/directory.py`` fills in the
    others.
    """

    # Unless ``in_placement`` is set, only the UUID and the name are real.
    provider: Provider
    naming: ProviderNaming
    key: ProviderKey
    # The reporters of the provider's driver and hypervisor, in start order.
    peers: Sequence[Reporter]
    # None if no reporter names the provider, which makes it an orphan.
    owner: Reporter | None
    # The ClosedReason, if the provider is closed to new ports.
    closed: str | None
    in_placement: bool = False
    summary: Summary = Summary()
    disabled_reason: str | None = None

    @property
    def uuid(self) -> str:
        return self.provider.uuid

    @property
    def name(self) -> str:
        return self.provider.name

    @property
    def kind(self) -> str:
        """The kind of request group that it serves."""
        return (
            PACKET_RATE_GROUP if self.key.device is None else BANDWIDTH_GROUP
        )

    @property
    def root(self) -> str | None:
        """The UUID of Nova's provider, as the last sync found it."""
        tree = self.reporter and self.reporter.last_written.tree(
            self.key.hypervisor
        )
        return tree.root_uuid if tree else None

    @property
    def reporter(self) -> Reporter | None:
        """The owner, or if there is none, the last reporter in ``peers``."""
        return self.owner or next(reversed(self.peers), None)

    @property
    def host(self) -> str:
        return self.reporter.host if self.reporter else self.key.hypervisor

    @property
    def card(self) -> str | None:
        return self.reporter.card if self.reporter else None

    @property
    def holder(self) -> Reporter | None:
        """The owner, unless it only names the provider without capacity."""
        if self.owner and find_stake(self.owner, self.key) > Stake.NAMES:
            return self.owner
        return None

    @property
    def offer(self) -> Offer | None:
        report = self.owner.report if self.owner else None
        return report.offers.get(self.key) if report else None

    @property
    def physnet(self) -> str | None:
        """The physnet as the owner reports it. A trait loses letter case."""
        return offer.physnet if (offer := self.offer) else None

    @property
    def inventories(self) -> Inventories:
        """The owner's reported inventories; empty if absent or invalid."""
        return offer.inventories if (offer := self.offer) else {}

    @property
    def is_frozen(self) -> bool:
        """Whether the provider keeps old totals, which only Placement has."""
        return bool(self.owner and self.owner.keeps_old_totals(self.key))

    def may_offer(self, resource_class: str) -> bool:
        return resource_class in self.inventories or self.is_frozen

    @property
    def is_offered(self) -> bool:
        return bool(self.inventories) or self.is_frozen

    @property
    def is_open(self) -> bool:
        return not self.closed and self.is_offered

    @property
    def is_disabled(self) -> bool:
        return self.closed == ClosedReason.DISABLED

    @property
    def is_nic(self) -> bool:
        return bool(self.naming.agent_type == constants.AGENT_TYPE_NIC_SWITCH)

    @property
    def is_unattended(self) -> bool:
        """Whether the provider is in Placement and no agent's sync owns it."""
        return self.in_placement and not (self.owner and self.owner.raw)

    @property
    def networks(self) -> set[str]:
        """The physnet and tunnel traits of the provider's device."""
        report = self.reporter.report if self.reporter else None
        traits = {
            segment_trait(physnet)
            for physnet, devices in (report.mappings.items() if report else ())
            if self.key.device in devices
        }
        if self.key.device == self.naming.tunnel_device:
            traits.add(placement_constants.TRAIT_NETWORK_TUNNEL)
        return traits

    @property
    def reserved(self) -> Mapping[str, int]:
        """By class, what the last sync reserved for unallocated ports."""
        if self.owner is None:
            return {}
        tree = self.owner.last_written.tree(self.key.hypervisor)
        record = tree.records.get(self.uuid)
        return record.reserved if record else {}


def describe(
    naming: ProviderNaming,
    key: ProviderKey,
    peers: Sequence[Reporter],
    disabled: Container[str],
    listed: Provider | None = None,
) -> ProviderView:
    """Build a provider's view: find its owner, and whether it is closed.

    :param disabled: the UUIDs of the providers that an operator has disabled.
    :param listed: the provider as Placement lists it, if that was read.
    """
    provider = listed or Provider(
        naming.provider_uuid(*key), naming.provider_name(*key), None, 0
    )
    owner = find_owner(key, peers)
    closed = find_closed_reason(naming, owner, provider.uuid in disabled)
    return ProviderView(
        provider, naming, key, peers, owner, closed, listed is not None
    )
