"""The one view of a provider that the sync, the API and admission share."""

import functools
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from neutron_lib import constants
from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.closing.reason import find_closed_reason
from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import Inventories, Provider, Summary
from neutron_rp_sync.reporters.ownership import Stake, find_owner, find_stake
from neutron_rp_sync.reporters.report import Offer
from neutron_rp_sync.reporters.reporter import Reporter

_physnet_trait = functools.lru_cache(1024)(placement_utils.physnet_trait)


class ProviderView(NamedTuple):
    """One provider of ours. Make it with ``describe``.

    The first fields need only Neutron's database, so that admission can use
    them inside a transaction. The directory adds what Placement knows.
    """

    # Until the directory has listed it, only the UUID and the name are real.
    provider: Provider
    naming: ProviderNaming
    key: ProviderKey
    # The reporters of its driver under its hypervisor, in start order.
    peers: Sequence[Reporter]
    # None for an orphan.
    owner: Reporter | None
    # A ClosedReason.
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
    def reporter(self) -> Reporter | None:
        """The owner. For a withdrawn device, the agent that is still there."""
        return self.owner or next(reversed(self.peers), None)

    @property
    def host(self) -> str:
        return self.reporter.host if self.reporter else self.key.hypervisor

    @property
    def holder(self) -> Reporter | None:
        """The owner, if the provider has capacity on its account."""
        if self.owner and find_stake(self.owner, self.key) > Stake.NAMES:
            return self.owner
        return None

    @property
    def offer(self) -> Offer | None:
        report = self.owner.report if self.owner else None
        return report.offers.get(self.key) if report else None

    @property
    def physnet(self) -> str | None:
        """As its owner spells it. The trait has lost the letter case."""
        return offer.physnet if (offer := self.offer) else None

    @property
    def inventories(self) -> Inventories:
        """As reported. A withdrawn or a frozen provider has none."""
        return offer.inventories if (offer := self.offer) else {}

    @property
    def is_frozen(self) -> bool:
        """Whether it keeps old totals, which only Placement knows."""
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
        """Whether it is in Placement, and no agent's sync would write it."""
        return self.in_placement and not (self.owner and self.owner.raw)

    @property
    def networks(self) -> set[str]:
        """The traits of the physnet and the tunnel that its device is on."""
        report = self.reporter.report if self.reporter else None
        traits = {
            _physnet_trait(physnet)
            for physnet, devices in (report.mappings.items() if report else ())
            if self.key.device in devices
        }
        if self.key.device == self.naming.tunnel_device:
            traits.add(placement_constants.TRAIT_NETWORK_TUNNEL)
        return traits

    @property
    def reserved(self) -> Mapping[str, int]:
        """By class, what the last sync held back for unallocated ports."""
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
    """Work out a provider's owner, and why it is closed.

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
