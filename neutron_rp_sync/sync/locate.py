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
        # The trees listed so far, under the UUID of each member. A provider
        # that does not exist maps to an empty tree.
        self._trees: dict[str, dict[str, Provider]] = {}

    def find_root(
        self, hypervisor: str, written: WrittenTree
    ) -> Provider | None:
        """Find the hypervisor's root provider, which Nova creates."""
        if written.root_uuid:
            root = self._list(written.root_uuid).get(written.root_uuid)
            if root and root.name == written.root_name:
                return root
        return self._placement.by_name(hypervisor)

    def find_hypervisors_under(self, root: Provider) -> set[str]:
        """Return the hypervisor names that our providers in a tree carry.

        After a host is renamed, its tree still has providers with the old
        name.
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
        # Also list the tree of each provider that is not under ``root``:
        # someone may have moved it to another tree rather than deleted it.
        members = self._list_all(
            [
                root.uuid if root else naming.provider_uuid(hypervisor),
                *known,
                *policy.strays,
                *(offered if policy.thorough else ()),
            ]
        )
        # Match by UUID first, in case someone has renamed the provider.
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
