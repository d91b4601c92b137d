"""Find the allocations that differ from what their ports were guaranteed."""

import concurrent.futures
import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.allocations import findings, supplies
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.db import ports as port_db
from neutron_rp_sync.fleet.directory import Directory, Listing
from neutron_rp_sync.model.consumers import Consumer
from neutron_rp_sync.model.guarantees import ProviderSet
from neutron_rp_sync.nova.client import Nova
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.allocations import AllocationClient

_BATCH = 50
_NOVA_REQUESTS_AT_ONCE = 4


class VerifiedFinding(NamedTuple):
    difference: Difference
    consumer: Consumer
    cure: str


class Comparison(NamedTuple):
    """Differences, of which some may be an operation that is under way."""

    supply: ProviderSet
    differences: list[Difference]


@dataclasses.dataclass(frozen=True)
class Finder:
    directory: Directory
    allocations: AllocationClient
    nova: Nova

    def compare_cloud(self) -> Comparison:
        return self.compare(self.directory.of_cloud())

    def compare(self, listing: Listing) -> Comparison:
        """Read allocations only where a provider's usage does not add up."""
        supply = supplies.of_listing(listing)
        demands = findings.demands_of_servers(supply, port_db.everywhere())
        allocated = {
            each.uuid: self.allocations.on_provider(each) if each.used else {}
            for each in findings.unbalanced(supply, demands)
        }
        return Comparison(supply, findings.compare(supply, demands, allocated))

    def compare_hosts(self, hosts: Collection[str]) -> Comparison:
        """Read the allocations of every provider of these hosts."""
        wanted = {host.lower() for host in hosts}
        supply = supplies.of_hosts(self.directory, hosts)
        local = [
            each
            for each in supply.ours.values()
            if wanted & {each.hypervisor.lower(), (each.host or '').lower()}
        ]
        wanted.update(each.host.lower() for each in local if each.host)
        ports = port_db.near([each.uuid for each in local], wanted)
        named = {uuid for port in ports for uuid in port.providers}
        supply = supplies.widen(self.directory, supply, named)
        allocated = {
            each.uuid: self.allocations.on_provider(each) for each in local
        }
        demands = findings.demands_of_servers(supply, ports)
        return Comparison(
            supply,
            [
                each
                for each in findings.compare(supply, demands, allocated)
                if each.supplier or each.host.lower() in wanted
            ],
        )

    def verify(
        self,
        supply: ProviderSet,
        differences: Sequence[Difference],
        request_id: str | None = None,
    ) -> Iterator[VerifiedFinding]:
        """Yield the faults in order, and ask no more than is consumed."""
        inquiry = Inquiry(self.nova, request_id)
        for start in range(0, len(differences), _BATCH):
            batch = differences[start : start + _BATCH]
            consumers = _ask(inquiry, batch)
            batch = [
                each
                for each in batch
                if findings.is_fault(each, consumers[each.consumer])
            ]
            if batch:
                yield from self._read_again(supply, batch, consumers)

    def _read_again(
        self,
        supply: ProviderSet,
        differences: Sequence[Difference],
        consumers: Mapping[str, Consumer],
    ) -> Iterator[VerifiedFinding]:
        """Drop what was an operation that ended before Nova was asked."""
        ports = port_db.of_devices({each.consumer for each in differences})
        allocated = {
            uuid: self.allocations.of_consumer(uuid) for uuid in ports
        }
        for each in differences:
            uuid = each.consumer
            state = ports[uuid], allocated[uuid]
            if each in findings.compare_consumer(supply, uuid, *state):
                cure = findings.cure(each, consumers[uuid], *state)
                yield VerifiedFinding(each, consumers[uuid], cure)


def _ask(
    inquiry: Inquiry, differences: Sequence[Difference]
) -> dict[str, Consumer]:
    # A migration holds the allocation of the host that its server leaves.
    sources = {
        each.consumer: each.supplier.host if each.supplier else each.host
        for each in differences
    }
    with concurrent.futures.ThreadPoolExecutor(_NOVA_REQUESTS_AT_ONCE) as pool:
        answers = pool.map(inquiry.about, sources, sources.values())
        return dict(zip(sources, answers, strict=True))


def ports_by_consumer(provider: str) -> dict[str, list[str]]:
    """List the IDs of the ports that name a provider, by their device_id."""
    found: dict[str, list[str]] = {}
    for port in sorted(port_db.near([provider]), key=lambda each: each.id):
        if provider in port.providers:
            found.setdefault(port.device_id, []).append(port.id)
    return found
