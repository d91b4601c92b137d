"""An agent or a chassis, and the providers that it has a say in."""

import dataclasses
import datetime
import functools

from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.reporters.report import Offer, Report, parse_report
from neutron_rp_sync.reporters.sync_state import ReporterKey, SyncState
from neutron_rp_sync.text import short_name


@dataclasses.dataclass(frozen=True)
class Reporter:
    key: ReporterKey
    # As the agents API shows it. Providers are named after the driver's.
    agent_type: str
    host: str
    alive: bool
    started_at: datetime.datetime
    naming: ProviderNaming
    # None if it has stopped sending resource information.
    raw: RawReport | None
    sync: SyncState

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def closed(self) -> str | None:
        """Why it offers nothing for now: a ClosedReason."""
        return self.sync.closed

    @property
    def start_order(self) -> tuple[bool, datetime.datetime, int, str]:
        """A sort key. Closed reporters come first, and then the oldest."""
        return not self.closed, self.started_at, self.sync.started_ms, self.id

    @functools.cached_property
    def report(self) -> Report | None:
        return parse_report(self.raw) if self.raw else None

    @functools.cached_property
    def last_written(self) -> LastWritten:
        return LastWritten.load(self.sync.last_written)

    @functools.cached_property
    def last_offered(self) -> set[ProviderKey]:
        """The providers to which its syncs last gave capacity."""
        records = self.last_written.providers()
        return {key for _, key, record in records if record.has_capacity}

    @functools.cached_property
    def hypervisors(self) -> set[str]:
        """Those under which it may own a provider, or have left one."""
        names = self.hypervisors_written_to
        if self.report:
            names |= self.report.hypervisors_in_config
            names |= self.report.hypervisors_to_search
        return names

    @property
    def hypervisors_written_to(self) -> set[str]:
        """Those under which it may have left capacity."""
        names = {
            *self.last_written.trees,
            *(self.sync.extra_hypervisors or ()),
        }
        if self.report:
            names |= self.report.hypervisors_with_capacity
        return names

    @property
    def names(self) -> set[str]:
        """Its host, and each hypervisor on which it may have a say."""
        trees = self.last_written.trees.values()
        former = (name for tree in trees for name in tree.former_names)
        return {self.host, *self.hypervisors, *former}

    def after_writing(self, last_written: LastWritten) -> 'Reporter':
        state = dataclasses.replace(
            self.sync, last_written=last_written.dump()
        )
        return dataclasses.replace(self, sync=state)

    def capacity_at(self, key: ProviderKey) -> Offer | None:
        return self.report.capacity_at(key) if self.report else None

    def freezes(self, key: ProviderKey) -> bool:
        """Tell whether it keeps old capacity, for want of a valid report."""
        if self.report is None:
            return key in self.last_offered
        # A broken report freezes nothing that was never its agent's. Under
        # the agent's own hypervisors, the in-tree plugin may have written
        # capacity of which we have no record.
        return self.report.freezes(key) and (
            key in self.last_offered
            or key.hypervisor in self.report.hypervisors_of_devices
            or short_name(key.hypervisor) == short_name(self.host)
        )

    def keeps_old_totals(self, key: ProviderKey) -> bool:
        """Tell whether its syncs leave a provider's totals as they are.

        They do while that part of the report is at fault, and while Placement
        lacks the hypervisor to which the capacity is to move.
        """
        if self.report is None or self.capacity_at(key):
            return False
        return self.freezes(key) or (
            key in self.last_offered
            and any(
                self.last_written.lacks_root(place.hypervisor)
                for place in self.report.new_places(key)
            )
        )

    def is_moving(self, key: ProviderKey) -> bool:
        """Tell whether it has yet to take this capacity to its new place."""
        return key in self.last_offered and bool(
            self.report and self.report.new_places(key)
        )

    def names_provider(self, key: ProviderKey) -> bool:
        """Tell whether it names a provider, with capacity or without."""
        if self.report:
            return self.report.lists(key)
        return key.device is None and key.hypervisor in self.hypervisors
