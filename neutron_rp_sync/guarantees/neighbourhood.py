"""Read the reporters (agents and chassis) and the ports of some hosts."""

import functools
from collections.abc import Collection, Container, Mapping, Sequence

from neutron_rp_sync.closing import disabled as disabled_db
from neutron_rp_sync.guarantees import ledger
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Ledger
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sources.all import Sources


class Neighbourhood:
    """Some reporters, their providers, and the ports on their hosts."""

    def __init__(
        self,
        reporters: Sequence[Reporter],
        disabled: Container[str],
        hosts: Collection[str] | None = None,
    ) -> None:
        """Group reporters that were already read. Ports are read on demand.

        :param hosts: the hosts whose ports to read. None means all hosts.
        """
        self.reporters = reporters
        self.carriers = Carriers(reporters, disabled)
        self._hosts = hosts

    @classmethod
    def around(
        cls,
        sources: Sources,
        names: Collection[str],
        disabled: Container[str] | None = None,
        syncing: Reporter | None = None,
    ) -> 'Neighbourhood':
        """Read every reporter whose providers may serve these hosts' ports.

        :param names: hosts or hypervisors, in any letter case.
        :param syncing: the reporter being synced. It replaces the stored copy,
            which lacks what the running sync has found.
        """
        found = {each.key: each for each in sources.list_around(names)}
        if syncing:
            found[syncing.key] = syncing
        return cls(
            sorted(found.values(), key=lambda each: each.start_order),
            disabled_db.list_ids() if disabled is None else disabled,
            {*names}.union(*(each.names for each in found.values())),
        )

    def read_ports(self, plain: bool = False) -> list[Port]:
        if self._hosts is None:
            return port_db.everywhere()
        return port_db.on_hosts(self._hosts, plain)

    def read_ledgers(self) -> Mapping[str, Ledger]:
        """Return each provider's ledger by its UUID, with no allocations."""
        return ledger.open_ledgers(self.carriers, self.read_ports())

    @functools.cached_property
    def ledgers(self) -> Mapping[str, Ledger]:
        return self.read_ledgers()
