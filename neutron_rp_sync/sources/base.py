"""The one seam between where reports come from and what is done with them."""

import abc
from collections.abc import Callable, Iterable, Mapping

from neutron_rp_sync.db import queue, reporters
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.model.raw_report import RawReport
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.model.sync_state import ReporterKey, WorkItem

# Hands work that is stored already to this process' workers.
Wake = Callable[[Iterable[WorkItem | None]], None]


class Source(abc.ABC):
    # Its key in db.models.TABLES.
    name: str
    # By the agent type of a row.
    namings: Mapping[str, ProviderNaming]
    # The ML2 mechanism driver that each of them was read from.
    mechanisms: Mapping[ProviderNaming, object]
    # If its reports must be fetched: the name under which db.status has
    # {'error': why that fails, or None}.
    watcher_status: str | None = None

    @abc.abstractmethod
    def read_report(self, row: reporters.Row) -> RawReport | None:
        """Give None if the row takes no part. Never raise, nor do I/O."""


class Sources:
    """Every source of a cloud, read as one. Lists are in start order."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = {source.name: source for source in sources}
        self.agent_types = {
            name: list(source.namings)
            for name, source in self._sources.items()
        }
        self.mechanisms = {
            naming: mechanism
            for source in self._sources.values()
            for naming, mechanism in source.mechanisms.items()
        }
        self.namings = list(self.mechanisms)
        self.watcher_statuses = [
            source.watcher_status
            for source in self._sources.values()
            if source.watcher_status
        ]

    def identify(
        self, provider: Provider
    ) -> tuple[ProviderNaming, ProviderKey] | None:
        """Place a provider whose name and UUID show it to be ours."""
        for naming in self.namings:
            if key := naming.identify(provider):
                return naming, key
        return None

    def takes_part(self, row: reporters.Row) -> bool:
        """Tell whether this server has a driver for the row's agent type."""
        types = self.agent_types.get(row.key.source, ())
        return row.fields['agent_type'] in types

    def to_reporter(self, row: reporters.Row) -> Reporter:
        source, fields = self._sources[row.key.source], row.fields
        return Reporter(
            row.key,
            fields['agent_type'],
            fields['host'],
            row.alive,
            (fields['started_at'], row.sync.started_ms, row.key.id),
            source.namings[fields['agent_type']],
            source.read_report(row),
            row.sync,
        )

    def find_row(self, agent_id: str) -> reporters.Row | None:
        """Find an agent or a chassis by the ID that the API shows."""
        rows = (
            reporters.get(ReporterKey(name, agent_id))
            for name in self._sources
        )
        return next(filter(None, rows), None)

    def list_all(self) -> list[Reporter]:
        return self._in_start_order(
            row
            for name, types in self.agent_types.items()
            for row in reporters.list_all(name, types)
        )

    def list_mentioning(self, host: str) -> list[Reporter]:
        """List those with this host or hypervisor, and maybe a few more."""
        return self._in_start_order(
            row
            for name, types in self.agent_types.items()
            for row in reporters.list_mentioning(name, types, host)
        )

    def list_enabled_on(self, host: str) -> list[Reporter]:
        return self._in_start_order(
            row
            for name, types in self.agent_types.items()
            for row in reporters.list_on_host(name, types, host)
            # A chassis cannot be disabled.
            if row.fields.get('admin_state_up', True)
        )

    def list_unclaimed(self, grace: float) -> list[WorkItem]:
        return [
            work
            for name, types in self.agent_types.items()
            for work in queue.list_unclaimed(name, types, grace)
        ]

    def find_peers(
        self, reporter: Reporter, hypervisor: str
    ) -> list[Reporter]:
        source = self._sources[reporter.key.source]
        types = [k for k, v in source.namings.items() if v == reporter.naming]
        found = self._in_start_order(
            row
            for row in reporters.list_sharing(source.name, types, hypervisor)
            if row.key != reporter.key
        )
        return [peer for peer in found if hypervisor in peer.hypervisors]

    def _in_start_order(self, rows: Iterable[reporters.Row]) -> list[Reporter]:
        found = map(self.to_reporter, rows)
        return sorted(found, key=lambda reporter: reporter.start_order)
