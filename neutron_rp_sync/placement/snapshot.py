"""Read many providers and their contents in a few requests.

The provider listing gives names, parents and generations. Capacity, usage and
traits come from the ``provider_summaries`` of an allocation candidates query,
sent on first use. A summary has no generation and may be newer than the
listing, so never write on the basis of one: read the provider first.
"""

from collections.abc import Iterable

import os_resource_classes as orc

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Provider, Summary, Usage
from neutron_rp_sync.placement.client import Placement

# The classes to query for, in order. A query omits each tree that has none of
# the class free. VCPU is not used because a host with only dedicated CPUs has
# no VCPU inventory.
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
        """Return a listed provider's summary; empty if it has been deleted.

        After one failure of Placement, raise that failure again instead of
        sending further requests.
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
