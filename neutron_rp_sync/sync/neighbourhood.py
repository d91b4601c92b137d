"""The other reporters and the ports around one reporter.

Only a sync that must read a provider anyway looks at them.
"""

import dataclasses
import functools
from collections.abc import Collection, Container, Mapping

from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Load, sum_up
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sources.all import Sources


@dataclasses.dataclass(frozen=True)
class Neighbourhood:
    reporter: Reporter
    sources: Sources
    disabled: Container[str]
    offloaded_physnets: Collection[str]

    @functools.cached_property
    def _others(self) -> list[Reporter]:
        around = self.sources.list_around(self.reporter.names)
        return [each for each in around if each.key != self.reporter.key]

    @functools.cached_property
    def _carriers(self) -> Carriers:
        return Carriers([self.reporter, *self._others], self.disabled)

    @functools.cached_property
    def loads(self) -> Mapping[str, Load]:
        return self.read_loads()

    def read_loads(self) -> Mapping[str, Load]:
        hosts = self.reporter.names | {each.host for each in self._others}
        return sum_up(self._carriers, port_db.on_hosts(hosts))

    def list_left_to_nics(
        self, reporter: Reporter, key: ProviderKey
    ) -> frozenset[str]:
        return self._carriers.list_left_to_nics(
            reporter, key, self.offloaded_physnets
        )

    def find_affected(self, written: Collection[str]) -> set[ReporterKey]:
        """Find the reporters that must read their providers after our sync.

        A bridge's traits depend on the NICs beside it. And a bridge takes
        over the ports of a provider that we have closed or withdrawn.
        """
        found = {
            carried.carrier.reporter.key
            for load in self.loads.values()
            for carried in load.guarantees
            if carried.carrier.uuid not in carried.port.providers
            and any(uuid in written for uuid in carried.port.providers)
        }
        for each in self._others:
            recorded = {
                k: r.left_to_nics for _, k, r in each.last_written.providers()
            }
            if each.report and any(
                self.list_left_to_nics(each, key) != set(recorded.get(key, ()))
                for key in each.report.offers
                # A peer that has lost it to another does not write it.
                if key in recorded or each.sync.leased
            ):
                found.add(each.key)
        return found - {self.reporter.key}
