"""Validate a ``RawReport`` and turn it into a ``Report``.

An invalid value affects as little as possible. The device or packet rate that
it belongs to is *frozen*: Placement keeps the old capacity. The rest of the
report is synced as usual.
"""

import dataclasses
import functools
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.amounts import BANDWIDTH, PACKET_RATE
from neutron_rp_sync.model.naming import (
    OVN_AGENT_TYPE,
    ProviderKey,
    ProviderNaming,
)
from neutron_rp_sync.model.providers import (
    MAX_INT,
    MAX_NAME,
    MAX_TRAIT,
    Inventories,
    Inventory,
)
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.text import quote, short_name

_ALL = frozenset({None})
# Accepts '1.0' and '1.00', but not '1.000', which means a thousand in much of
# the world.
_WHOLE_TEXT = re.compile(r'[+-]?[0-9]{1,30}(\.00?)?')
_RATIO_TEXT = re.compile(r'[+-]?[0-9]{1,30}(\.[0-9]{1,30})?')


@dataclasses.dataclass(frozen=True)
class Offer:
    """What is reported for one device, or for one hypervisor's packet rate.

    ``inventories`` is empty if the report gives it no capacity.
    """

    inventories: Inventories
    traits: frozenset[str]
    physnet: str | None = None


@dataclasses.dataclass(frozen=True)
class Report:
    naming: ProviderNaming
    host: str
    offers: Mapping[ProviderKey, Offer]
    # Every valid hypervisor name in the report, with capacity or without.
    hypervisors_in_config: frozenset[str]
    # The devices of each physnet.
    mappings: Mapping[str, list[str]]
    packet_rate_option: str
    # Device names and hypervisor names. A None in either set freezes them all.
    frozen_devices: frozenset[str | None]
    frozen_packet_rates: frozenset[str | None]
    errors: tuple[problems.Problem, ...]
    # The vnic traits of its driver that this reporter cannot bind.
    unbindable: frozenset[str] = frozenset()

    @functools.cached_property
    def hypervisors_with_capacity(self) -> set[str]:
        """The hypervisors that must exist in Placement for a sync to pass."""
        return {
            key.hypervisor
            for key, offer in self.offers.items()
            if offer.inventories
        }

    @functools.cached_property
    def hypervisors_of_devices(self) -> set[str]:
        """The hypervisors of the devices and rates, with capacity or not."""
        return {key.hypervisor for key in self.offers}

    @functools.cached_property
    def hypervisors_to_search(self) -> set[str]:
        """The hypervisors under which this agent may have left capacity.

        A name that no reported device or rate uses may be another machine's,
        copied with a configuration file. Such a name is included only if it is
        a spelling of this agent's host.
        """
        spellings = {
            name
            for name in (
                *self.hypervisors_in_config,
                *_valid_hypervisors(self.naming, [self.host]),
            )
            if short_name(name) == short_name(self.host)
        }
        return self.hypervisors_of_devices | spellings

    def capacity_at(self, key: ProviderKey) -> Offer | None:
        offer = self.offers.get(key)
        return offer if offer and offer.inventories else None

    def traits_at(self, key: ProviderKey) -> frozenset[str]:
        """Return the traits for a key from ``list_offered``."""
        offer = self.capacity_at(key)
        return offer.traits if offer else self.naming.vnic_traits

    def list_offered(self, hypervisor: str) -> list[ProviderKey]:
        """List the providers that must exist, the agent provider first."""
        if hypervisor not in self.hypervisors_with_capacity:
            return []
        return [ProviderKey(hypervisor)] + [
            key
            for key, offer in self.offers.items()
            if key.hypervisor == hypervisor
            and key.device is not None
            and offer.inventories
        ]

    def freezes(self, key: ProviderKey) -> bool:
        """Tell whether an invalid value freezes this provider."""
        frozen, name = self.frozen_devices, key.device
        if name is None:
            frozen, name = self.frozen_packet_rates, key.hypervisor
        return None in frozen or name in frozen

    def lists(self, key: ProviderKey) -> bool:
        """Tell whether the report names a provider, even without capacity."""
        if key.device is None:
            return key.hypervisor in self.hypervisors_in_config
        return key in self.offers

    def new_places(self, key: ProviderKey) -> list[ProviderKey]:
        """List the providers to which this provider's capacity has moved.

        They are the same device, or a packet rate, under other hypervisors.
        """
        if self.capacity_at(key):
            return []
        return [
            other
            for other, offer in self.offers.items()
            if other.device == key.device and offer.inventories
        ]

    def freezing_what_is_under(self, missing: Container[str]) -> 'Report':
        """Return a copy that freezes what is reported under ``missing``.

        If a device moves to a hypervisor that Placement lacks, removing its
        old capacity would leave the device with none anywhere.
        """
        devices = {
            key.device
            for key, offer in self.offers.items()
            if offer.inventories and key.hypervisor in missing
        }
        return dataclasses.replace(
            self,
            frozen_devices=self.frozen_devices | (devices - _ALL),
            # A packet rate has no device name to show which hypervisor it
            # moved from, so freeze all rates.
            frozen_packet_rates=self.frozen_packet_rates | (devices & _ALL),
        )

    def is_device(self, name: str) -> bool:
        return any(name in devices for devices in self.mappings.values())

    def options_naming(self, hypervisor: str) -> list[str]:
        """List the options that put capacity under a hypervisor."""
        options = {
            self.packet_rate_option
            if key.device is None
            else constants.RP_HYPERVISORS
            for key, offer in self.offers.items()
            if key.hypervisor == hypervisor and offer.inventories
        }
        return sorted(options)


class _Invalid(Exception):
    """An invalid value. ``args`` is (option, subject, what is wrong)."""


def parse_report(raw: RawReport) -> Report:
    """Validate a report. Never raises: faults go into ``Report.errors``."""
    offers: dict[ProviderKey, Offer] = {}
    faults = [(each.option, each.subject, each.text) for each in raw.faults]
    frozen: list[frozenset[str | None]] = []
    rate_option = (
        constants.RP_PP_WITH_DIRECTION
        if raw.options[constants.RP_PP_WITHOUT_DIRECTION] in (None, {})
        else constants.RP_PP_WITHOUT_DIRECTION
    )
    for option, read in (
        (constants.RP_BANDWIDTHS, _device),
        (rate_option, _packet_rate),
    ):
        try:
            entries = _option(raw, option)
        except _Invalid as invalid:
            faults.append(invalid.args)
            frozen.append(_ALL)
            continue
        faulty = set()
        for name, amounts in entries.items():
            try:
                offers.update(read(raw, option, name, amounts))
            except _Invalid as invalid:
                faults.append(invalid.args)
                faulty.add(name)
        # Packet rates are keyed by hypervisor. If a key is itself invalid, the
        # rate may have been meant for any hypervisor, so freeze them all.
        lost_key = read is _packet_rate and faulty != _valid_hypervisors(
            raw.naming, faulty
        )
        frozen.append(_ALL if lost_key else frozenset(faulty))
    return Report(
        raw.naming,
        raw.host,
        offers,
        _hypervisors_in_config(raw, rate_option),
        raw.mappings,
        rate_option,
        frozen_devices=frozen[0] | {fault.device for fault in raw.faults},
        frozen_packet_rates=frozen[1] | {None for f in raw.faults if f.rates},
        errors=tuple(
            problems.invalid_report(*fault, raw.naming.configured_in)
            for fault in faults
        ),
        unbindable=_list_unbindable(
            raw.naming, bool(raw.card), raw.is_smart_nic
        ),
    )


@functools.lru_cache(64)
def _list_unbindable(
    naming: ProviderNaming, is_card: bool, is_smart_nic: bool
) -> frozenset[str]:
    if naming.agent_type == OVN_AGENT_TYPE:
        # ML2/OVN binds these on the card that the port's profile names, and
        # all others on the chassis of the port's host.
        remote = placement_utils.vnic_type_trait(
            portbindings.VNIC_REMOTE_MANAGED
        )
        traits = naming.vnic_traits
        return traits - {remote} if is_card else traits & {remote}
    if naming.agent_type == constants.AGENT_TYPE_OVS and not is_smart_nic:
        smart = placement_utils.vnic_type_trait(portbindings.VNIC_SMARTNIC)
        return naming.vnic_traits & {smart}
    return frozenset()


def _device(
    raw: RawReport, option: str, name: str, amounts: object
) -> dict[ProviderKey, Offer]:
    subject = f'device {quote(name)}'
    inventories = _inventories(
        raw,
        subject,
        _totals(option, subject, amounts, BANDWIDTH),
        constants.RP_INVENTORY_DEFAULTS,
    )
    try:
        key = _device_key(raw, subject, name)
    except _Invalid:
        if inventories:
            raise
        return {}  # A bad name is no error for a device without capacity.
    physnet = _physnet(raw, name)
    traits = set()
    if physnet is not None:
        traits.add(placement_utils.physnet_trait(physnet))
    if name == raw.naming.tunnel_device:
        traits.add(placement_constants.TRAIT_NETWORK_TUNNEL)
    if inventories and not traits:
        fault = 'has a bandwidth, but no bridge or device mapping'
        if raw.mappings_error:
            fault += f' (the driver says {quote(str(raw.mappings_error))})'
        raise _Invalid(option, subject, fault)
    if inventories and any(len(trait) > MAX_TRAIT for trait in traits):
        raise _Invalid(
            option,
            subject,
            f'is on the physnet {quote(physnet)}, too long a name for a trait',
        )
    all_traits = raw.naming.vnic_traits | traits
    return {key: _share_offer(tuple(inventories.items()), all_traits, physnet)}


@functools.lru_cache(1024)
def _share_offer(
    inventories: tuple[tuple[str, Inventory], ...],
    traits: frozenset[str],
    physnet: str | None,
) -> Offer:
    """Return one shared Offer for equal devices, to save an audit's memory."""
    return Offer(dict(inventories), traits, physnet)


def _packet_rate(
    raw: RawReport, option: str, hypervisor: str, amounts: object
) -> dict[ProviderKey, Offer]:
    subject = f'hypervisor {quote(hypervisor)}'
    inventories = _inventories(
        raw,
        subject,
        _totals(option, subject, amounts, PACKET_RATE),
        constants.RP_PP_INVENTORY_DEFAULTS,
    )
    if fault := _name_fault(raw.naming, hypervisor):
        if inventories:
            raise _Invalid(option, subject, fault)
        return {}
    offer = Offer(inventories, raw.naming.vnic_traits)
    return {ProviderKey(hypervisor): offer}


def _device_key(raw: RawReport, subject: str, name: str) -> ProviderKey:
    hypervisor = _option(raw, constants.RP_HYPERVISORS).get(name)
    if hypervisor is None:
        hypervisor = raw.host
    if fault := _name_fault(raw.naming, hypervisor):
        raise _Invalid(
            constants.RP_HYPERVISORS,
            f'the hypervisor {quote(hypervisor)} of {subject}',
            fault,
        )
    if fault := _name_fault(raw.naming, hypervisor, name):
        raise _Invalid(constants.RP_BANDWIDTHS, subject, fault)
    return ProviderKey(hypervisor, name)


def _physnet(raw: RawReport, device: str) -> str | None:
    physnets = [
        physnet
        for physnet, devices in raw.mappings.items()
        if device in devices
    ]
    # Agents refuse to map a device to two physnets. If a report does so
    # anyway, take the last physnet, as the in-tree plugin does.
    return physnets[-1] if physnets else None


def _name_fault(
    naming: ProviderNaming, hypervisor: object, device: str | None = None
) -> str | None:
    if not isinstance(hypervisor, str):
        return 'is not a name'
    if not hypervisor or device == '':
        return 'has an empty name'
    name = naming.provider_name(hypervisor, device)
    if len(name) > MAX_NAME:
        return (
            f'makes a provider name of {len(name)} characters, too long for '
            f"Placement's {MAX_NAME}"
        )
    try:
        name.encode()
    except UnicodeEncodeError:
        return 'has a name that is not valid Unicode'
    return None


def _valid_hypervisors(
    naming: ProviderNaming, names: Iterable[Any]
) -> set[str]:
    return {name for name in names if not _name_fault(naming, name)}


def _hypervisors_in_config(raw: RawReport, rate_option: str) -> frozenset[str]:
    def entries(option: str) -> Mapping[str, object]:
        value = raw.options[option]
        return value if isinstance(value, Mapping) else {}

    hypervisors = entries(constants.RP_HYPERVISORS)
    names = [*hypervisors.values(), *entries(rate_option)]
    if not hypervisors or any(
        hypervisors.get(device) is None
        for device in entries(constants.RP_BANDWIDTHS)
    ):
        names.append(raw.host)
    return frozenset(_valid_hypervisors(raw.naming, names))


def _option(raw: RawReport, option: str) -> Mapping[str, Any]:
    value = raw.options[option]
    if value is None and option != constants.RP_BANDWIDTHS:
        return {}
    if not isinstance(value, Mapping):
        raise _Invalid(option, quote(value), 'is not a dictionary')
    return value


def _totals(
    option: str, subject: str, amounts: object, classes: Mapping[str, str]
) -> dict[str, int]:
    if amounts is None or amounts == {}:
        return {}
    if not isinstance(amounts, Mapping) or classes.keys().isdisjoint(amounts):
        raise _Invalid(
            option,
            subject,
            f'has {quote(amounts)}, not amounts for {" or ".join(classes)}',
        )
    totals = {
        resource_class: _whole(option, subject, direction, amounts[direction])
        for direction, resource_class in classes.items()
        if amounts.get(direction) is not None
    }
    return {name: total for name, total in totals.items() if total}


def _inventories(
    raw: RawReport, subject: str, totals: Mapping[str, int], option: str
) -> Inventories:
    if not totals:
        return {}
    fields: dict[str, Any] = {}
    for field, value in _option(raw, option).items():
        if field == 'allocation_ratio':
            fields[field] = _ratio(option, subject, value)
        elif field in placement_constants.INVENTORY_OPTIONS:
            least = 0 if field == 'reserved' else 1
            fields[field] = _whole(option, subject, field, value, least)
        elif field != 'total':
            raise _Invalid(
                option, subject, f'has the unknown field {quote(field)}'
            )
    if fields.get('reserved', 0) > min(totals.values()):
        raise _Invalid(
            option,
            subject,
            f'has reserved = {fields["reserved"]}, which is over its total '
            f'of {min(totals.values())}',
        )
    return {name: Inventory(total, **fields) for name, total in totals.items()}


def _whole(
    option: str, subject: str, field: str, value: object, least: int = 0
) -> int:
    number = _number(value, _WHOLE_TEXT, least)
    if number is None or number != int(number):
        raise _Invalid(
            option,
            subject,
            f'has {field} = {quote(value)}, which is not a whole number '
            f'from {least} to {MAX_INT}',
        )
    return int(number)


def _ratio(option: str, subject: str, value: object) -> float:
    number = _number(value, _RATIO_TEXT, 0)
    if number is None:
        raise _Invalid(
            option,
            subject,
            f'has allocation_ratio = {quote(value)}, which is not a number '
            f'from 0 to {MAX_INT}',
        )
    return number


def _number(value: object, text: re.Pattern[str], least: int) -> float | None:
    if isinstance(value, str) and text.fullmatch(value.strip()):
        value = float(value.strip())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    # NaN fails the range check too.
    return float(value) if least <= value <= MAX_INT else None
