"""The interface of a source of reports: agents, OVN chassis or orphans.

An orphan is a provider that no agent reports.
"""

import abc
from collections.abc import Mapping

from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.reporters.reporter import Reporter


class Source(abc.ABC):
    # The source's key in ``db.models.TABLES``.
    name: str
    # The naming to use for each ``agent_type`` in the source's rows.
    namings: Mapping[str, ProviderNaming]
    # The ML2 mechanism driver behind each naming.
    mechanisms: Mapping[ProviderNaming, object]

    def to_reporter(self, row: reporter_rows.Row) -> Reporter:
        fields = row.fields
        return Reporter(
            row.key,
            fields['agent_type'],
            fields['host'],
            row.alive,
            fields['started_at'],
            self.namings[fields['agent_type']],
            self.read_report(row),
            row.sync,
        )

    @abc.abstractmethod
    def read_report(self, row: reporter_rows.Row) -> RawReport | None:
        """Return the row's report, or None if it reports no resources.

        An implementation must neither raise nor do I/O.
        """
