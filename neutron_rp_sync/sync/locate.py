"""Find an agent's providers in Placement, listing each tree only once."""

from collections.abc import Iterable

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.reporters.last_written import WrittenTree
from neutron_rp_sync.reporters.report import Report
from neutron_rp_sync.reporters.sync_state import ReadPolicy


class Locator:
    def __init__(self, placement: Placement, report: Report) -> None:
        self._placement = placement
        self._report = report
        # By the UUID of each member, and of each provider that is gone.
        self._trees: dict[str, dict[str, Provider]] = {}

    def find_root(
        self, hypervisor: str, written: WrittenTree
    ) -> Provider | None:
        """Find Nova's provider."""
        if written.root_uuid:
            root = self._list(written.root_uuid).get(written.root_uuid)
            if root and root.name == written.root_name:
                return root
        return self._placement.by_name(hypervisor)

    def find_hypervisors_under(self, root: Provider) -> set[str]:
        """Return the hypervisors that our providers in a tree are named for.

        A host that was renamed still has providers with its old name.
        """
        members = self._list(root.uuid).values()
        keys = map(self._report.naming.identify, members)
        return {key.hypervisor for key in keys if key}

    def find_providers(
        self,
        hypervisor: str,
        root: Provider | None,
        written: WrittenTree,
        policy: ReadPolicy,
    ) -> dict[ProviderKey, Provider]:
        naming = self._report.naming
        offered = {
            naming.provider_uuid(*key): key
            for key in self._report.list_offered(hypervisor)
        }
        known = {
            uuid: ProviderKey(hypervisor, provider.device)
            for uuid, provider in written.records.items()
        }
        # A provider that is not in the tree may have been moved, not deleted.
        members = self._list_all(
            [
                root.uuid if root else naming.provider_uuid(hypervisor),
                *known,
                *policy.strays,
                *(offered if policy.thorough else ()),
            ]
        )
        # By UUID first, which survives a rename.
        expected = known | offered
        present = {}
        for uuid, provider in members.items():
            key = expected.get(uuid) or naming.identify(provider)
            if key and key.hypervisor == hypervisor:
                present[key] = provider
        return present

    def _list_all(self, uuids: Iterable[str]) -> dict[str, Provider]:
        return {k: v for uuid in uuids for k, v in self._list(uuid).items()}

    def _list(self, uuid: str) -> dict[str, Provider]:
        if uuid not in self._trees:
            members = self._placement.tree(uuid)
            self._trees.update(dict.fromkeys([uuid, *members], members))
        return self._trees[uuid]
