"""Read and replace allocations."""

import dataclasses
from collections.abc import Mapping

from neutron_rp_sync.codes import ErrorCode
from neutron_rp_sync.model import changes, problems
from neutron_rp_sync.model.consumers import Allocation, is_uuid
from neutron_rp_sync.model.providers import Allocated, Inventories, Provider
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.transport import Request


@dataclasses.dataclass(frozen=True)
class AllocationClient:
    """The calls for allocations. Each may raise a ``problems.SyncError``."""

    placement: Placement

    def on_provider(self, provider: Provider) -> dict[str, Allocated]:
        """Read what each consumer holds; nothing if the provider is gone."""
        try:
            return self.placement.consumers(provider)
        except problems.Stale:
            return {}

    def of_consumer(self, uuid: str) -> Allocation:
        """Read a consumer's allocation; an empty one if it has none.

        :param uuid: a port's device_id too, which may be any text.
        """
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

    def replace(
        self,
        uuid: str,
        allocation: Allocation,
        inventories: Mapping[Provider, Inventories],
    ) -> None:
        """Write the whole allocation, if its generation is still the same.

        :param inventories: to write with it, if it takes over a reservation.
        """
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
        if inventories:
            if self._reshape(action, {uuid: body}, inventories):
                return
            for provider, new in inventories.items():
                self.placement.write(provider, changes.SetInventories(new))
        self.placement.transport.send(
            Request(action, 'PUT', f'/allocations/{uuid}', body)
        )

    def _reshape(
        self,
        action: str,
        allocations: object,
        inventories: Mapping[Provider, Inventories],
    ) -> bool:
        """Write both at once. Return False if we lack the service role."""
        body = {
            'allocations': allocations,
            'inventories': {
                provider.uuid: {
                    'resource_provider_generation': provider.generation,
                    'inventories': {k: vars(v) for k, v in new.items()},
                }
                for provider, new in inventories.items()
            },
        }
        try:
            self.placement.transport.send(
                Request(action, 'POST', '/reshaper', body)
            )
        except problems.PlacementDown as failure:
            if failure.problem.code != ErrorCode.PLACEMENT_AUTH_FAILED:
                raise
            return False
        return True
