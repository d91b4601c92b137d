"""Trim the report of a chassis that has left OVN and been replaced.

A host can come back under a new chassis name. The old chassis' report must
then stop offering bridges, or those that the new chassis lacks would never be
removed. The trimmed report is stored, so that the old one does not apply again
whenever the new chassis restarts. This module does no I/O.
"""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from neutron_lib import constants

from neutron_rp_sync.sources.ovn import cms_options


@dataclasses.dataclass(frozen=True)
class Footprint:
    """The parts of a chassis' report that decide whom it replaces."""

    host: str
    hypervisors: frozenset[str]
    # The bridges that keep their old capacity because of a fault. A None in
    # the set means all bridges.
    frozen: frozenset[str | None]
    frozen_rates: bool
    card: str | None = None

    @classmethod
    def of(cls, host: str, configurations: str) -> 'Footprint':
        stored = cms_options.load(configurations)
        faults = cms_options.load_faults(stored)
        return cls(
            host,
            frozenset(stored.get(constants.RP_HYPERVISORS, {}).values()).union(
                *(stored.get(option, ()) for option in cms_options.RATES)
            ),
            frozenset(fault.device for fault in faults),
            any(fault.rates for fault in faults),
            stored.get(cms_options.CARD),
        )


class LiveChassis:
    def __init__(self, footprints: Iterable[Footprint]) -> None:
        self._by_hypervisor = collections.defaultdict(list)
        # A chassis that names no hypervisor is known only by its host.
        self._by_host = collections.defaultdict(list)
        for footprint in footprints:
            for name in footprint.hypervisors or [footprint.host]:
                self._by_hypervisor[name].append(footprint)
            if not footprint.hypervisors:
                self._by_host[footprint.host].append(footprint)

    def cut(self, host: str, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return an old chassis' report, less what live ones took over."""
        places = stored.get(constants.RP_HYPERVISORS, {})

        def successors(named: Iterable[str]) -> list[Footprint]:
            # A hypervisor's cards and its own chassis run side by side, so
            # none of them replaces another.
            return [
                footprint
                for name in named
                for footprint in self._by_hypervisor.get(name, ())
                if footprint.card == stored.get(cms_options.CARD)
            ] + self._by_host.get(host, [])

        def yields(bridge: str | None) -> bool:
            named = [places[bridge]] if bridge in places else places.values()
            # Keep a bridge for which the successor's options are invalid: we
            # cannot tell yet whether the successor offers it.
            return any(
                each.frozen.isdisjoint((None, bridge))
                for each in successors(named or [host])
            )

        def kept_rates(option: str) -> dict[str, Any]:
            return {
                name: rate
                for name, rate in stored[option].items()
                if all(each.frozen_rates for each in successors([name]))
            }

        def kept(option: str) -> dict[str, Any]:
            entries = stored.get(option, {})
            return {k: v for k, v in entries.items() if not yields(k)}

        return {
            **stored,
            **{k: kept_rates(k) for k in cms_options.RATES if k in stored},
            constants.RP_BANDWIDTHS: kept(constants.RP_BANDWIDTHS),
            constants.RP_HYPERVISORS: kept(constants.RP_HYPERVISORS),
            'faults': [
                list(fault)
                for fault in cms_options.load_faults(stored)
                if not yields(fault.device)
            ],
        }
