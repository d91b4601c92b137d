"""An agent or a chassis, and the providers that it has a say in."""

import dataclasses
import datetime
import functools

from neutron_rp_sync.model.cache import ProviderCache
from neutron_rp_sync.model.naming import Driver, Position
from neutron_rp_sync.model.raw_report import RawReport
from neutron_rp_sync.model.report import Offer, Report, parse_report
from neutron_rp_sync.model.status import Key, SyncState
from neutron_rp_sync.text import short_name


@dataclasses.dataclass(frozen=True)
class Reporter:
    key: Key
    # As the agents API shows it. Providers are named after the driver's.
    agent_type: str
    host: str
    alive: bool
    # Of two that disagree about a provider, the greater one wins.
    start_order: tuple[datetime.datetime, int, str]
    driver: Driver
    # None if it has stopped sending resource information.
    raw: RawReport | None
    sync: SyncState

    @property
    def id(self) -> str:
        return self.key.id

    @functools.cached_property
    def report(self) -> Report | None:
        return parse_report(self.raw) if self.raw else None

    @functools.cached_property
    def cache(self) -> ProviderCache:
        return ProviderCache.load(self.sync.stored_cache)

    @functools.cached_property
    def last_offered(self) -> frozenset[Position]:
        """The providers to which its syncs last gave capacity."""
        return frozenset(
            position
            for _, position, cached in self.cache.providers()
            if cached.has_capacity
        )

    @functools.cached_property
    def hypervisors(self) -> set[str]:
        names = {position.hypervisor for position in self.last_offered}
        if self.report:
            names |= self.report.hypervisors_in_config
            names |= self.report.hypervisors_to_search
        return names

    @property
    def hypervisors_written_to(self) -> set[str]:
        """Those under which it may have left capacity."""
        names = {*self.cache.trees, *(self.sync.extra_hypervisors or ())}
        if self.report:
            names |= self.report.hypervisors_with_capacity
        return names

    def capacity_at(self, position: Position) -> Offer | None:
        return self.report.capacity_at(position) if self.report else None

    def holds(self, position: Position) -> bool:
        """Tell whether it keeps old capacity, for want of a valid report."""
        if self.report is None:
            return position in self.last_offered
        # A broken report holds nothing that was never its agent's. On its own
        # host that may be what the in-tree plugin wrote, which is not cached.
        return self.report.holds(position) and (
            position in self.last_offered
            or short_name(position.hypervisor) == short_name(self.host)
        )

    def is_moving(self, position: Position) -> bool:
        """Tell whether it has yet to take this capacity to its new place."""
        return position in self.last_offered and bool(
            self.report and self.report.new_places(position)
        )

    def reports(self, position: Position) -> bool:
        """Tell whether it keeps a provider from being an orphan."""
        if position.device is not None and self.holds(position):
            return True
        if self.report:
            return self.report.lists(position)
        return (
            position.device is None and position.hypervisor in self.hypervisors
        )
