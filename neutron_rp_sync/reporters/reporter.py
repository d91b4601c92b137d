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
    # Why it offers nothing for now: a ClosedReason.
    closed: str | None
    started_at: datetime.datetime
    naming: ProviderNaming
    # None if it has stopped sending resource information.
    raw: RawReport | None
    sync: SyncState

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def start_order(self) -> tuple[bool, datetime.datetime, int, str]:
        """A sort key. Of two that report one provider, the last decides."""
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
        names = {key.hypervisor for key in self.last_offered}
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
        return {
            self.host,
            *self.hypervisors,
            *self.hypervisors_written_to,
            *former,
        }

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
        # A broken report freezes nothing that was never its agent's. On its
        # own host that may be what the in-tree plugin wrote, with no record.
        return self.report.freezes(key) and (
            key in self.last_offered
            or short_name(key.hypervisor) == short_name(self.host)
        )

    def is_moving(self, key: ProviderKey) -> bool:
        """Tell whether it has yet to take this capacity to its new place."""
        return key in self.last_offered and bool(
            self.report and self.report.new_places(key)
        )

    def reports(self, key: ProviderKey) -> bool:
        """Tell whether it keeps a provider from being an orphan."""
        if key.device is not None and self.freezes(key):
            return True
        if self.report:
            return self.report.lists(key)
        return key.device is None and key.hypervisor in self.hypervisors
