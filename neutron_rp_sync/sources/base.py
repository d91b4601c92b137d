"""The one seam between where reports come from and what is done with them."""

import abc
from collections.abc import Mapping

from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.reporters.reporter import Reporter


class Source(abc.ABC):
    # Its key in db.models.TABLES.
    name: str
    # By the agent type of a row.
    namings: Mapping[str, ProviderNaming]
    # The ML2 mechanism driver that each of them was read from.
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
        """Return the row's report; None if it takes no part.

        It must neither raise nor do I/O.
        """
