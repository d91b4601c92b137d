"""Many providers and what they hold, in a few requests.

The listing has names, parents and generations. Capacity, usage and traits
come from the summaries of an allocation query, when they are first asked for.
A summary has no generation and may be newer than the listing, so a difference
calls for a direct read, never for a write.
"""

from collections.abc import Iterable

import os_resource_classes as orc

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Provider, Summary, Usage
from neutron_rp_sync.placement.client import Placement

# A query leaves out each tree that has none of the class free. It is not
# VCPU, because a host with dedicated processors has none.
_QUERIES = (orc.MEMORY_MB, orc.NET_BW_EGR_KILOBIT_PER_SEC)


class Snapshot:
    def __init__(
        self,
        placement: Placement,
        providers: Iterable[Provider],
        whole_cloud: bool = False,
    ) -> None:
        self.providers = {provider.uuid: provider for provider in providers}
        self._placement = placement
        self._whole_cloud = whole_cloud
        self._summaries: dict[str, Summary] = {}
        self._asked: set[tuple[str, str | None]] = set()
        self._failure: problems.SyncError | None = None

    @classmethod
    def of_cloud(cls, placement: Placement) -> 'Snapshot':
        return cls(placement, placement.all_providers(), whole_cloud=True)

    def summary(self, uuid: str) -> Summary:
        """Return the contents of a listed provider; none if it has gone since.

        Once Placement has failed, this raises with no further request.
        """
        if uuid not in self._summaries:
            if self._failure:
                raise self._failure.with_traceback(None)
            try:
                self._summaries[uuid] = self._read(self.providers[uuid])
            except problems.SyncError as failure:
                self._failure = failure
                raise
        return self._summaries[uuid]

    def _read(self, provider: Provider) -> Summary:
        root = None if self._whole_cloud else provider.root
        for resource_class in _QUERIES:
            if (resource_class, root) not in self._asked:
                self._asked.add((resource_class, root))
                found = self._placement.summaries(resource_class, root)
                self._summaries.update(found)
                if provider.uuid in found:
                    return found[provider.uuid]
        try:
            observed = self._placement.read_whole(provider)
        except problems.Stale:
            return Summary()
        resources = {
            name: Usage(inventory.capacity, observed.used(name))
            for name, inventory in observed.inventories.items()
        }
        return Summary(observed.traits, resources)
