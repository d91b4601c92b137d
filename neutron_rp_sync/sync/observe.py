"""Read as little of one hypervisor's tree as it takes to plan for it."""

import dataclasses
from collections.abc import Callable, Sequence

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.model import plan, problems, tree
from neutron_rp_sync.model.cache import Branch, Record
from neutron_rp_sync.model.drivers import Position
from neutron_rp_sync.model.providers import Observed, Provider
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches


@dataclasses.dataclass
class Survey:
    # The providers of ours that Placement has.
    present: dict[Position, Provider] = dataclasses.field(default_factory=dict)
    # The UUIDs that the report has a say in, whether or not they were read.
    decided: set[str] = dataclasses.field(default_factory=set)
    steps: list[plan.Step] = dataclasses.field(default_factory=list)
    errors: list[problems.Problem] = dataclasses.field(default_factory=list)
    peers: Sequence[tree.Claimant] = ()


class HypervisorNotFound(problems.SyncError):
    pass


class Surveyor:
    def __init__(
        self,
        placement: Placement,
        near_matches: NearMatches,
        find_peers: Callable[[str], Sequence[tree.Claimant]],
        trigger: Trigger,
    ) -> None:
        self.placement = placement
        self.near_matches = near_matches
        self.find_peers = find_peers
        # An operator is waiting, and may just have changed Placement.
        self.manual = trigger is Trigger.MANUAL
        # A retry comes at every heartbeat. It leaves pins, and whatever is
        # under a missing hypervisor, to the audit.
        self.retry = trigger is Trigger.RETRY
        # Spend requests to be sure: look for each missing provider outside
        # the tree, and for the holder of its name, before creating it.
        self.thorough = self.manual
        # In any survey, one that an outage cut short included.
        self.saw_difference = False

    def survey(self, report: Report, hypervisor: str, known: Branch) -> Survey:
        found = Survey()
        try:
            root, members = self._list(report, hypervisor, known)
        except HypervisorNotFound as missing:
            if self.retry or not (known.records or self.thorough):
                raise
            # It may only be renamed, with capacity to withdraw under it.
            found.errors.append(missing.problem)
            root, members = None, {}
        found.present = present = self._find_ours(
            report, hypervisor, known, members
        )

        def doubtful(wanted: tree.Wanted) -> bool:
            record = known.records.get(wanted.uuid)
            provider = present.get(wanted.position)
            if root is None and wanted.role is tree.Role.OFFERED:
                return False
            return not (
                record
                and provider
                and record.digest == wanted.digest
                and record.unmoved(provider)
                and (self.retry or not record.in_use)
            )

        root_uuid = root.uuid if root else None
        built = tree.build(report, hypervisor, root_uuid, present)
        # Peers matter only if something may have to be written.
        if any(map(doubtful, built.providers)):
            found.peers = self.find_peers(hypervisor)
        if found.peers:
            built = tree.build(
                report, hypervisor, root_uuid, present, found.peers
            )
        found.errors.extend(built.errors)
        found.decided.update(wanted.uuid for wanted in built.providers)
        reachable = {each.uuid for each in present.values()}
        for wanted in filter(doubtful, built.providers):
            provider = present.get(wanted.position)
            record = known.records.get(wanted.uuid)
            try:
                self._check_name_is_free(wanted, provider)
                observed = provider and self._read(wanted, provider, record)
            except problems.Rejected as rejected:
                found.errors.append(rejected.problem)
                known.distrust(wanted.uuid)
                continue
            step = plan.step(wanted, observed)
            if wanted.parent in reachable or not step.needs_parent:
                reachable.add(wanted.uuid)
                found.steps.append(step)
                self.saw_difference |= bool(step.changes)
        return found

    def _list(
        self, report: Report, hypervisor: str, known: Branch
    ) -> tuple[Provider | None, dict[str, Provider]]:
        """Find Nova's provider, if it is needed, and list the tree."""
        if hypervisor not in report.required:
            # By our own UUID: Nova's provider may have another name by now.
            known.root_uuid = known.root_name = None
            agent_uuid = report.driver.provider_uuid(hypervisor)
            return None, self.placement.tree(agent_uuid)
        if known.root_uuid:
            members = self.placement.tree(known.root_uuid)
            root = members.get(known.root_uuid)
            if root and root.name == known.root_name:
                return root, members
            known.root_uuid = known.root_name = None
        root = self.placement.by_name(hypervisor)
        if root is None:
            raise HypervisorNotFound(
                problems.hypervisor_not_found(
                    hypervisor,
                    report.host,
                    report.options_naming(hypervisor),
                    self.near_matches.of(hypervisor, fresh=self.manual),
                )
            )
        known.root_uuid, known.root_name = root.uuid, root.name
        return root, self.placement.tree(root.uuid)

    def _find_ours(
        self,
        report: Report,
        hypervisor: str,
        known: Branch,
        members: dict[str, Provider],
    ) -> dict[Position, Provider]:
        driver = report.driver
        offered = {
            driver.provider_uuid(*position): position
            for position in tree.offered(report, hypervisor)
        }
        recorded = {
            uuid: Position(hypervisor, record.device)
            for uuid, record in known.records.items()
        }
        # A provider that is not in the tree may have been moved, not deleted.
        for uuid in recorded | offered if self.thorough else recorded:
            if uuid not in members:
                members.update(self.placement.tree(uuid))
        # By UUID first, which survives a rename.
        expected = recorded | offered
        present = {}
        for uuid, provider in members.items():
            position = expected.get(uuid) or driver.identify(provider)
            if position and position.hypervisor == hypervisor:
                present[position] = provider
        return present

    def _check_name_is_free(
        self, wanted: tree.Wanted, provider: Provider | None
    ) -> None:
        if not self.thorough or wanted.role is not tree.Role.OFFERED:
            return
        if provider and provider.name == wanted.name:
            return
        holder = self.placement.by_name(wanted.name)
        if holder and holder.uuid != wanted.uuid:
            raise problems.Rejected(
                problems.name_taken(wanted.name, holder.name, holder.uuid)
            )

    def _read(
        self, wanted: tree.Wanted, listed: Provider, record: Record | None
    ) -> Observed:
        # The generation of the first read stands for all three: if anything
        # changes after it, our write conflicts or our record is out of date.
        traits, generation = self.placement.traits(listed)
        provider = listed._replace(generation=generation)
        inventories = self.placement.inventories(provider)
        still_fits = (
            record
            and record.unmoved(provider)
            and not record.in_use
            and not plan.shrinks(wanted, inventories)
        )
        if still_fits or not any(map(plan.owns_class, inventories)):
            return Observed(provider, traits, inventories, {})
        allocations = self.placement.allocations(provider)
        return Observed(provider, traits, inventories, allocations)
