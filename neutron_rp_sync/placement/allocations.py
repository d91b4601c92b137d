"""Read and replace allocations."""

import dataclasses
from collections.abc import Callable, Mapping

import tenacity

from neutron_rp_sync.codes import ErrorCode
from neutron_rp_sync.model import changes, problems
from neutron_rp_sync.model.consumers import Allocation, is_uuid
from neutron_rp_sync.model.providers import Allocated, Inventories, Provider
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.transport import Request
from neutron_rp_sync.text import some_of


class AllocationChanged(problems.Stale):
    """The allocation itself has changed, so another try would not help."""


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

    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda e: type(e) is problems.Stale),
        stop=tenacity.stop_after_attempt(10),
        wait=tenacity.wait_random_exponential(0.02, max=0.5),
        reraise=True,
    )
    def replace(
        self,
        root: str | None,
        allocations: Mapping[str, tuple[Allocation, Allocation]],
        make_room: Callable[[], dict[Provider, Inventories]],
    ) -> bool:
        """Write whole allocations, if they are still as they were seen.

        A consumer's generation is no guard against a migration: it starts
        again at 1. A late write would then put the server's processors back
        on the source. But a migration moves the generation of the hypervisor,
        so its inventories are written too, unchanged, under that generation.

        :param allocations: by consumer, the one that was seen and the new one.
        :param make_room: gives inventories to write in the same request.
        :returns: False if we lack the service role, which that guard needs.
        """
        room = make_room()
        guard = self._read_guard(root, allocations) if root else {}
        action = f'replace the allocation of {some_of(allocations, 3)}'
        body = {
            uuid: {
                'allocations': {
                    k: {'resources': v} for k, v in new.resources.items()
                },
                'consumer_generation': new.generation,
                'project_id': new.project_id,
                'user_id': new.user_id,
            }
            for uuid, (_, new) in allocations.items()
        }
        inventories = room | guard
        if inventories and self._reshape(action, body, inventories):
            return True
        for provider, new in room.items():
            self.placement.write(provider, changes.SetInventories(new))
        self.placement.transport.send(
            Request(action, 'POST', '/allocations', body)
        )
        return not inventories

    def may_reshape(self) -> bool:
        """Tell whether our user has the service role. Nothing is written."""
        try:
            return self._reshape('check the service role', None, {})
        except problems.Rejected:
            return True  # Placement checks its policy before the body.

    def _read_guard(
        self,
        root: str,
        allocations: Mapping[str, tuple[Allocation, Allocation]],
    ) -> dict[Provider, Inventories]:
        provider, inventories = self.placement.inventories_with_generation(
            Provider(root, root, None, 0)
        )
        now = self.placement.consumers(provider)
        for uuid, (seen, _) in allocations.items():
            held = seen.resources.get(root)
            if now.get(uuid) != (held and (held, seen.generation)):
                raise AllocationChanged(
                    problems.kept_changing(f'allocate for {uuid}')
                )
        return {provider: inventories}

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
