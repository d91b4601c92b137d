"""The one seam between where reports come from and what is done with them."""

import abc
from collections.abc import Callable, Iterable, Mapping

from neutron_rp_sync.db import reporters
from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.model.raw_report import RawReport
from neutron_rp_sync.model.sync_state import WorkItem

# Hands work that is stored already to this process' workers.
Wake = Callable[[Iterable[WorkItem | None]], None]


class Source(abc.ABC):
    # Its key in db.models.TABLES.
    name: str
    # By the agent type of a row.
    namings: Mapping[str, ProviderNaming]
    # The ML2 mechanism driver that each of them was read from.
    mechanisms: Mapping[ProviderNaming, object]

    @abc.abstractmethod
    def read_report(self, row: reporters.Row) -> RawReport | None:
        """Give None if the row takes no part. Never raise, nor do I/O."""
