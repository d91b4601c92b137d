"""A *reporter*: an agent or an OVN chassis, with its report and sync state."""

import dataclasses
import datetime
import functools

from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import segment_trait
from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.reporters.report import Offer, Report, parse_report
from neutron_rp_sync.reporters.sync_state import ReporterKey, SyncState
from neutron_rp_sync.text import short_name


@dataclasses.dataclass(frozen=True)
class Reporter:
    key: ReporterKey
    # As the agents API shows it. Provider names use ``naming.agent_type``,
    # which differs for an OVN gateway chassis.
    agent_type: str
    host: str
    alive: bool
    started_at: datetime.datetime
    naming: ProviderNaming
    # None if the agent has stopped sending ``resource_provider_bandwidths``.
    raw: RawReport | None
    sync: SyncState

    @property
    def id(self) -> str:
        return self.key.id

    @property
    def closed(self) -> str | None:
        """The ClosedReason if the reporter's providers take no new port."""
        return self.sync.closed

    @property
    def card(self) -> str | None:
        """The serial number of the DPU that this chassis runs on."""
        return self.raw.card if self.raw else None

    @property
    def start_order(self) -> tuple[bool, datetime.datetime, int, str]:
        """A sort key: closed reporters first, then by time of start."""
        return not self.closed, self.started_at, self.sync.started_ms, self.id

    @functools.cached_property
    def report(self) -> Report | None:
        return parse_report(self.raw) if self.raw else None

    @functools.cached_property
    def last_written(self) -> LastWritten:
        return LastWritten.load(self.sync.last_written)

    @functools.cached_property
    def last_offered(self) -> set[ProviderKey]:
        """The providers to which this reporter's last sync gave capacity."""
        records = self.last_written.providers()
        return {key for _, key, record in records if record.has_capacity}

    @functools.cached_property
    def hypervisors(self) -> set[str]:
        """Every hypervisor where the reporter may own or have a provider."""
        names = self.hypervisors_written_to
        if self.report:
            names |= self.report.hypervisors_in_config
            names |= self.report.hypervisors_to_search
        return names

    @property
    def hypervisors_written_to(self) -> set[str]:
        """The hypervisors where the reporter may have written capacity."""
        names = {
            *self.last_written.trees,
            *(self.sync.extra_hypervisors or ()),
        }
        if self.report:
            names |= self.report.hypervisors_with_capacity
        return names

    @functools.cached_property
    def networks(self) -> frozenset[str]:
        """The traits of the physnets and the tunnel that it reaches."""
        if self.raw is None:
            return frozenset()
        physnets = [name for name, to in self.raw.mappings.items() if to]
        tunnel = [None] if self.raw.has_tunnels else []
        return frozenset(map(segment_trait, [*physnets, *tunnel]))

    @property
    def names(self) -> set[str]:
        """The reporter's host and hypervisors, with their former names."""
        trees = self.last_written.trees.values()
        former = (name for tree in trees for name in tree.former_names)
        # A card's ports are bound under the name of the hypervisor's host,
        # which no chassis reports, and which may lack the domain.
        hosts = map(short_name, self.hypervisors if self.card else ())
        return {self.host, *self.hypervisors, *former, *hosts}

    def has_warning(self, code: str) -> bool:
        return any(each.code == code for each in self.sync.warnings or ())

    def after_writing(self, last_written: LastWritten) -> 'Reporter':
        state = dataclasses.replace(
            self.sync, last_written=last_written.dump()
        )
        return dataclasses.replace(self, sync=state)

    def capacity_at(self, key: ProviderKey) -> Offer | None:
        return self.report.capacity_at(key) if self.report else None

    def freezes(self, key: ProviderKey) -> bool:
        """Tell whether a provider is frozen: it keeps its old capacity.

        That happens when the report is invalid there, or has stopped coming.
        """
        if self.report is None:
            return key in self.last_offered
        # An invalid report must not freeze the providers of other agents. So
        # require a record that this agent gave the provider capacity, or a
        # hypervisor of its own, where the in-tree plugin may have written
        # capacity without such a record.
        return self.report.freezes(key) and (
            key in self.last_offered
            or key.hypervisor in self.report.hypervisors_of_devices
            or short_name(key.hypervisor) == short_name(self.host)
        )

    def keeps_old_totals(self, key: ProviderKey) -> bool:
        """Tell whether this reporter's syncs leave a provider's totals alone.

        They do while that part of the report is invalid, and while the
        capacity is reported under a new hypervisor that Placement lacks.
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
        """Tell whether this capacity has yet to move to another hypervisor."""
        return key in self.last_offered and bool(
            self.report and self.report.new_places(key)
        )

    def names_provider(self, key: ProviderKey) -> bool:
        """Tell whether the reporter names a provider, with capacity or not."""
        if self.report:
            return self.report.lists(key)
        return key.device is None and key.hypervisor in self.hypervisors
