"""One interface to all reporters: agents and OVN chassis."""

from collections.abc import Collection, Iterable

from oslo_utils import timeutils

from neutron_rp_sync.db.models import ORPHANS
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.reporters import host_index
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey, WorkItem
from neutron_rp_sync.sources.base import Source
from neutron_rp_sync.sources.orphans import OrphanSource


class Sources:
    """Reads reporters from every source. Lists are sorted by start order."""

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
        # Orphans (providers that no agent reports) go through the same queue.
        # They are added after ``agent_types`` is built, so that no list of
        # reporters includes them.
        orphans = self._sources[ORPHANS] = OrphanSource(self.mechanisms)
        # Includes the drivers that have left ``mechanism_drivers``.
        self.namings = list(orphans.namings.values())

    def identify(
        self, provider: Provider
    ) -> tuple[ProviderNaming, ProviderKey] | None:
        """Return a provider's naming and key, or None if it is not ours."""
        for naming in self.namings:
            if key := naming.identify(provider):
                return naming, key
        return None

    def namings_of(self, source: str) -> list[ProviderNaming]:
        return list(self._sources[source].mechanisms)

    def takes_part(self, row: reporter_rows.Row) -> bool:
        """Tell whether this server has a driver for the row's agent type."""
        types = self.agent_types.get(row.key.source, ())
        return row.fields['agent_type'] in types

    def to_reporter(self, row: reporter_rows.Row) -> Reporter:
        return self._sources[row.key.source].to_reporter(row)

    def find_row(self, agent_id: str) -> reporter_rows.Row | None:
        """Find an agent or a chassis by the ID that the API shows."""
        rows = (
            reporter_rows.get(ReporterKey(name, agent_id))
            for name in self.agent_types
        )
        return next(filter(None, rows), None)

    def list_all(self) -> list[Reporter]:
        return self._in_start_order(
            row
            for name, types in self.agent_types.items()
            for row in reporter_rows.list_all(name, types)
        )

    def list_named(self, names: Collection[str]) -> list[Reporter]:
        """List the reporters with such a host or hypervisor, ignoring case."""
        wanted = {name.casefold() for name in names}
        rows = (
            reporter_rows.list_named(self.agent_types, names) if names else []
        )
        return [
            each
            for each in self._in_start_order(rows)
            if not wanted.isdisjoint(map(str.casefold, each.names))
        ]

    def list_around(self, names: Collection[str]) -> list[Reporter]:
        """Like ``list_named``, plus reporters that share a name with those."""
        found = self.list_named(names)
        wider = {name for each in found for name in each.names}
        return (
            found if wider <= set(names) else self.list_named({*names, *wider})
        )

    def index_newcomers(self) -> None:
        """Index the reporters that only the in-tree plugin has synced.

        Otherwise the sync of another agent on the same hypervisor would not
        find them, and would remove their capacity.
        """
        indexed = host_index.list_keys()
        host_index.add([r for r in self.list_all() if r.key not in indexed])

    def reindex(self, fleet: Collection[Reporter]) -> None:
        host_index.add(fleet)
        for key in host_index.list_keys() - reporter_rows.list_keys():
            host_index.remove(key)

    def list_enabled_on(self, host: str) -> list[Reporter]:
        return self._in_start_order(
            row
            for name, types in self.agent_types.items()
            for row in reporter_rows.list_on_host(name, types, host)
            if row.enabled
        )

    def list_unclaimed(self, grace: float) -> list[WorkItem]:
        return [
            work
            for name, source in self._sources.items()
            for work in queue_store.list_unclaimed(name, source.namings, grace)
        ]

    def list_retries(self) -> list[ReporterKey]:
        """List failed reporters that send no heartbeat and need a retry."""
        now = timeutils.utcnow()
        return [
            row.key
            for name, source in self._sources.items()
            for row in queue_store.list_failed(name)
            if row.fields['agent_type'] in source.namings
            and row.sync.is_retry_due(now)
        ]

    def _in_start_order(
        self, rows: Iterable[reporter_rows.Row]
    ) -> list[Reporter]:
        found = map(self.to_reporter, rows)
        return sorted(found, key=lambda reporter: reporter.start_order)
