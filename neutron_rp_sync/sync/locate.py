"""Find an agent's providers in Placement, listing each tree only once."""

from collections.abc import Iterable

from neutron_rp_sync.model import tree
from neutron_rp_sync.model.cache import CachedTree
from neutron_rp_sync.model.naming import Position
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.placement.client import Placement


class Locator:
    def __init__(self, placement: Placement, report: Report) -> None:
        self._placement = placement
        self._report = report
        # By the UUID of each member, and of each provider that is gone.
        self._trees: dict[str, dict[str, Provider]] = {}

    def find_root(
        self, hypervisor: str, cached: CachedTree
    ) -> Provider | None:
        """Find Nova's provider."""
        if cached.root_uuid:
            root = self._list(cached.root_uuid).get(cached.root_uuid)
            if root and root.name == cached.root_name:
                return root
        return self._placement.by_name(hypervisor)

    def find_hypervisors_under(self, root: Provider) -> set[str]:
        """A host that was renamed still has providers with its old name."""
        members = self._list(root.uuid).values()
        positions = map(self._report.driver.identify, members)
        return {position.hypervisor for position in positions if position}

    def find_providers(
        self,
        hypervisor: str,
        root: Provider | None,
        cached: CachedTree,
        thorough: bool,
    ) -> dict[Position, Provider]:
        driver = self._report.driver
        offered = {
            driver.provider_uuid(*position): position
            for position in tree.list_offered(self._report, hypervisor)
        }
        known = {
            uuid: Position(hypervisor, provider.device)
            for uuid, provider in cached.providers.items()
        }
        # A provider that is not in the tree may have been moved, not deleted.
        members = self._list_all(
            [
                root.uuid if root else driver.provider_uuid(hypervisor),
                *known,
                *(offered if thorough else ()),
            ]
        )
        # By UUID first, which survives a rename.
        expected = known | offered
        present = {}
        for uuid, provider in members.items():
            position = expected.get(uuid) or driver.identify(provider)
            if position and position.hypervisor == hypervisor:
                present[position] = provider
        return present

    def _list_all(self, uuids: Iterable[str]) -> dict[str, Provider]:
        return {k: v for uuid in uuids for k, v in self._list(uuid).items()}

    def _list(self, uuid: str) -> dict[str, Provider]:
        if uuid not in self._trees:
            members = self._placement.tree(uuid)
            self._trees.update(dict.fromkeys([uuid, *members], members))
        return self._trees[uuid]
