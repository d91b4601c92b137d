"""Read and replace allocations."""

import dataclasses

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import Allocation, is_uuid
from neutron_rp_sync.model.guarantees import HostProvider
from neutron_rp_sync.model.providers import Allocated
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.transport import Request


@dataclasses.dataclass(frozen=True)
class AllocationClient:
    """Every method may raise one of the kinds of ``problems.SyncError``."""

    placement: Placement

    def on_provider(self, provider: HostProvider) -> dict[str, Allocated]:
        """Read what each consumer holds; nothing if the provider is gone."""
        try:
            return self.placement.consumers(provider.listed)
        except problems.Stale:
            return {}

    def of_consumer(self, uuid: str) -> Allocation:
        """:param uuid: a port's device_id too, which may be any text."""
        if not is_uuid(uuid):
            return Allocation({})
        path = f'/allocations/{uuid}'
        request = Request(f'read the allocation of {uuid}', 'GET', path)
        body = self.placement.transport.fetch(request, 'allocations')
        return Allocation(
            {k: v['resources'] for k, v in body['allocations'].items()},
            body.get('consumer_generation'),
            body.get('project_id'),
            body.get('user_id'),
        )

    def replace(self, uuid: str, allocation: Allocation) -> None:
        """Write the whole allocation, if its generation is still the same."""
        body = {
            'allocations': {
                provider: {'resources': amounts}
                for provider, amounts in allocation.resources.items()
            },
            'consumer_generation': allocation.generation,
            'project_id': allocation.project_id,
            'user_id': allocation.user_id,
        }
        action = f'replace the allocation of {uuid}'
        self.placement.transport.send(
            Request(action, 'PUT', f'/allocations/{uuid}', body)
        )
