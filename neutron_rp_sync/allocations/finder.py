"""Find the allocations that differ from what their ports were guaranteed."""

import concurrent.futures
import dataclasses
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.allocations import cures, findings, provider_sets
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.allocations.requests import ProviderSet, ResourceRequest
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.ledger import find_unmet
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.consumers import Consumer
from neutron_rp_sync.nova.client import Nova
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.placement.allocations import AllocationClient
from neutron_rp_sync.providers.directory import Directory, Listing

_BATCH = 50
_NOVA_REQUESTS_AT_ONCE = 4


class VerifiedFinding(NamedTuple):
    difference: Difference
    consumer: Consumer
    cure: str
    # Whether the cure is a repair that needs no operator's word.
    is_repairable: bool


class Comparison(NamedTuple):
    """Differences, of which some may be an operation that is under way."""

    providers: ProviderSet
    differences: list[Difference]
    ports: Sequence[Port]


@dataclasses.dataclass(frozen=True)
class Finder:
    directory: Directory
    allocations: AllocationClient
    nova: Nova

    def compare_cloud(self) -> Comparison:
        return self.compare(self.directory.of_cloud())

    def compare(self, listing: Listing) -> Comparison:
        """Read allocations only where a provider's usage does not add up."""
        providers = provider_sets.of_cloud(listing)
        ports = port_db.everywhere()
        requests, uncounted = _split(providers, ports)
        allocated = {
            each.uuid: self.allocations.on_provider(each.provider)
            if each.summary.used
            else {}
            for each in findings.unbalanced(providers, requests)
        }
        found = findings.compare(providers, requests, allocated)
        return Comparison(providers, found + uncounted, ports)

    def compare_hosts(self, hosts: Collection[str]) -> Comparison:
        """Read the allocations of every provider of these hosts."""
        wanted = {host.lower() for host in hosts}
        providers = provider_sets.around(self.directory, hosts)
        local = [
            each
            for each in providers.ours.values()
            if wanted & {each.key.hypervisor.lower(), each.host.lower()}
        ]
        ports = port_db.on_hosts({*hosts, *(each.host for each in local)})
        named = {uuid for port in ports for uuid in port.providers}
        if named - providers.ours.keys() - providers.foreign:
            providers = provider_sets.around(self.directory, hosts, named)
        allocated = {
            each.uuid: self.allocations.on_provider(each.provider)
            for each in local
        }
        requests, uncounted = _split(providers, ports)
        found = findings.compare(providers, requests, allocated)
        return Comparison(providers, found + uncounted, ports)

    def verify(
        self,
        providers: ProviderSet,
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
                yield from self._read_again(providers, batch, consumers)

    def _read_again(
        self,
        providers: ProviderSet,
        differences: Sequence[Difference],
        consumers: Mapping[str, Consumer],
    ) -> Iterator[VerifiedFinding]:
        """Drop what was an operation that ended before Nova was asked."""
        ports = port_db.of_devices({each.consumer for each in differences})
        allocated = {
            uuid: self.allocations.of_consumer(uuid) for uuid in ports
        }
        unmet = read_unmet(providers, itertools.chain(*ports.values()))
        for each in differences:
            uuid = each.consumer
            state = ports[uuid], allocated[uuid]
            if each.is_set_aside or each in findings.pair_consumer(
                providers, uuid, *state, unmet
            ):
                cure = cures.describe(each, consumers[uuid], *state)
                other = cures.find_other(each, consumers[uuid], state[1])
                yield VerifiedFinding(each, consumers[uuid], cure, not other)


def read_unmet(providers: ProviderSet, ports: Iterable[Port]) -> set[str]:
    """Return the IDs of the unmet ports on the hosts of these ports."""
    if hosts := {port.host for port in ports if port.yields}:
        return find_unmet(providers.carriers, port_db.on_hosts(hosts))
    return set()


def _split(
    providers: ProviderSet, ports: Sequence[Port]
) -> tuple[list[ResourceRequest], list[Difference]]:
    """Return the requests of the ports that count, and the other ports."""
    unmet = find_unmet(providers.carriers, ports)
    counted = (p for p in ports if not (p.is_abandoned or p.id in unmet))
    return providers.requests(counted), findings.find_uncounted(ports, unmet)


def _ask(
    inquiry: Inquiry, differences: Sequence[Difference]
) -> dict[str, Consumer]:
    # A migration holds the allocation of the host that its server leaves.
    sources = {each.consumer: each.host for each in differences}
    with concurrent.futures.ThreadPoolExecutor(_NOVA_REQUESTS_AT_ONCE) as pool:
        answers = pool.map(inquiry.about, sources, sources.values())
        return dict(zip(sources, answers, strict=True))
