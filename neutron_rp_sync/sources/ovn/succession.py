"""What a chassis that has vanished gives up to a live one. Pure.

A chassis can come back under a new name. Its old report must then stop
offering the bridges that the new one lacks. The old report is cut for good,
so that it does not count again each time the new chassis restarts.
"""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from neutron_lib import constants

from neutron_rp_sync.sources.ovn import cms_options


@dataclasses.dataclass(frozen=True)
class Footprint:
    """Where a chassis has a say. A changed amount leaves this the same."""

    host: str
    hypervisors: frozenset[str]
    # The bridges that a fault holds back. None stands for all.
    frozen: frozenset[str | None]

    @classmethod
    def of(cls, host: str, configurations: str) -> 'Footprint':
        stored = cms_options.load(configurations)
        return cls(
            host,
            frozenset(stored.get(constants.RP_HYPERVISORS, {}).values()),
            frozenset(
                fault.device for fault in cms_options.load_faults(stored)
            ),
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
        """Give what is left of a vanished chassis' configurations."""
        places = stored.get(constants.RP_HYPERVISORS, {})

        def yields(bridge: str | None) -> bool:
            named = [places[bridge]] if bridge in places else places.values()
            successors = [
                footprint
                for name in named or [host]
                for footprint in self._by_hypervisor.get(name, ())
            ] + self._by_host.get(host, [])
            # A successor with a mistake has not said what it offers yet.
            return any(
                each.frozen.isdisjoint((None, bridge)) for each in successors
            )

        def kept(option: str) -> dict[str, Any]:
            entries = stored.get(option, {})
            return {k: v for k, v in entries.items() if not yields(k)}

        return {
            **stored,
            constants.RP_BANDWIDTHS: kept(constants.RP_BANDWIDTHS),
            constants.RP_HYPERVISORS: kept(constants.RP_HYPERVISORS),
            'faults': [
                list(fault)
                for fault in cms_options.load_faults(stored)
                if not yields(fault.device)
            ],
        }
