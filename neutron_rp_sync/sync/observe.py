"""Build the plan for one reporter (agent or chassis), with few reads.

*Peers* are the other reporters of the same driver under the same hypervisor.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence

from neutron_rp_sync.closing import probe
from neutron_rp_sync.codes import WarningCode
from neutron_rp_sync.conf import Settings
from neutron_rp_sync.db.models import CHASSIS, ORPHANS
from neutron_rp_sync.guarantees import segments
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.physnets import NetworkTraits
from neutron_rp_sync.guarantees.view import describe
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Observed, Provider, owns_class
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches
from neutron_rp_sync.reporters.last_written import (
    LastWritten,
    WrittenProvider,
)
from neutron_rp_sync.reporters.report import Report
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReadPolicy
from neutron_rp_sync.sources.all import Sources
from neutron_rp_sync.sync import contents, steps, tree, warnings
from neutron_rp_sync.sync.locate import Locator
from neutron_rp_sync.sync.plan import Plan
from neutron_rp_sync.text import short_name


@dataclasses.dataclass(frozen=True)
class Observer:
    placement: Placement
    sources: Sources
    near_matches: NearMatches
    settings: Settings
    # The UUIDs of the providers that an operator has disabled.
    disabled: frozenset[str]

    def observe(
        self, reporter: Reporter, last_written: LastWritten, policy: ReadPolicy
    ) -> Plan:
        """Read Placement, and return the plan.

        Writes nothing and never raises: errors are returned in the plan.
        """
        if not (reporter.raw and reporter.report):
            return Plan(None, last_written)
        reading = _Reading(
            self, reporter, reporter.report, last_written, policy
        )
        stopped_by = None
        try:
            if reporter.key.source == ORPHANS:
                reading.read_orphan()
            else:
                reading.read()
        except Exception as error:
            stopped_by = error
            reading.errors.append(problems.explain(error))
        return Plan(
            reporter.raw.digest,
            reading.last_written,
            _order(reading.steps, reading.present),
            reading.present,
            frozenset(reading.vacated),
            self.disabled,
            frozenset(reading.shared),
            reading.errors,
            reading.warnings,
            reading.conflict,
            stopped_by,
        )


class _Reading:
    """Collects the parts of one plan."""

    def __init__(
        self,
        observer: Observer,
        reporter: Reporter,
        report: Report,
        last_written: LastWritten,
        policy: ReadPolicy,
    ) -> None:
        self._observer = observer
        self._placement = observer.placement
        self._locator = Locator(observer.placement, report)
        self._reporter = reporter
        self._report = report
        self._policy = policy
        self._is_new_report = bool(
            reporter.raw and reporter.raw.digest != reporter.sync.report_digest
        )
        self.last_written = last_written
        self.steps: list[steps.Step] = []
        self.present: dict[ProviderKey, Provider] = {}
        self.vacated: set[str] = set()
        self.shared: set[str] = set()
        self.errors = list(report.errors)
        self.warnings = warnings.find_warnings(report)
        self.conflict = False

    def read(self) -> None:
        needed = self._report.hypervisors_with_capacity
        roots: dict[str, Provider | None] = {}
        # Maps an old hypervisor name to the current one. After a rename, our
        # providers with the old name stay under the same root.
        old_names: dict[str, str] = {}
        for hypervisor in sorted(needed):
            with self._tolerating_refusal():
                root = roots[hypervisor] = self._find_root(hypervisor)
                if root:
                    found = self._locator.find_hypervisors_under(root) - needed
                    old_names.update(dict.fromkeys(found, hypervisor))
        self._note_former_names(old_names)
        missing = {name for name in needed if not roots.get(name)}
        self._report = self._report.freezing_what_is_under(missing)

        for hypervisor, root in roots.items():
            # A hypervisor that was not found may only have been renamed, with
            # our providers still under it. Look for them by UUID.
            known = (
                self.last_written.tree(hypervisor).records
                or self._policy.strays
            )
            if root or (
                not self._policy.cheap
                and (known or self._policy.thorough or self._reporter.closed)
            ):
                with self._tolerating_refusal():
                    self._read_tree(hypervisor, root)
        for hypervisor in sorted(
            {*self.last_written.trees, *old_names} - needed
        ):
            with self._tolerating_refusal():
                self._read_tree(hypervisor, None, old_names.get(hypervisor))

    def read_orphan(self) -> None:
        """Plan for an orphan: a single provider that no agent reports."""
        (key,) = self._report.offers
        self.last_written = LastWritten()
        provider = self._placement.by_uuid(self._reporter.id)
        carriers = self._neighbourhood.carriers
        view = carriers.describe(self._report.naming, key, provider)
        if provider and (wanted := tree.of_orphan(view)):
            self.present[key] = provider
            with self._tolerating_refusal():
                self._read_provider(wanted, None)

    @functools.cached_property
    def _neighbourhood(self) -> Neighbourhood:
        """The host's reporters and ports, read on first use."""
        # Include the roots and former names that this reading has found, which
        # are not stored yet.
        reporter = self._reporter.after_writing(self.last_written)
        return Neighbourhood.around(
            self._observer.sources,
            reporter.names,
            self._observer.disabled,
            None if reporter.key.source == ORPHANS else reporter,
        )

    @functools.cached_property
    def _networks(self) -> NetworkTraits:
        return segments.read_traits()

    @functools.cached_property
    def _may_reserve_total(self) -> bool:
        return probe.may_reserve_total(self._observer.settings)

    def _may_share(self, hypervisor: str) -> bool:
        """Tell whether another host's chassis may name this hypervisor."""
        reporter = self._reporter
        return reporter.has_warning(WarningCode.SHARED_HYPERVISOR) or (
            reporter.key.source == CHASSIS
            and short_name(hypervisor) != short_name(reporter.host)
        )

    def _note_former_names(self, old_names: Mapping[str, str]) -> None:
        for old, new in old_names.items():
            written = self.last_written.tree(new)
            names = sorted({old, *written.former_names})
            self.last_written = self.last_written.with_tree(
                new, dataclasses.replace(written, former_names=names)
            )

    @contextlib.contextmanager
    def _tolerating_refusal(self) -> Iterator[None]:
        """Record a refused request and go on, to read other hypervisors."""
        try:
            yield
        except (problems.Rejected, problems.Stale) as refusal:
            self.errors.append(refusal.problem)
            self.conflict |= isinstance(refusal, problems.Stale)

    def _find_root(self, hypervisor: str) -> Provider | None:
        written, report = self.last_written.tree(hypervisor), self._report
        root = self._locator.find_root(hypervisor, written)
        self.last_written = self.last_written.with_tree(
            hypervisor, written.under(root)
        )
        if root:
            return root
        options = report.options_naming(hypervisor)
        if options == [report.packet_rate_option] and (
            report.is_device(hypervisor)
        ):
            problem = problems.packet_rate_on_device(
                hypervisor, report.host, report.packet_rate_option
            )
        else:
            near = self._observer.near_matches.find(
                hypervisor, fresh=self._policy.thorough
            )
            problem = problems.hypervisor_not_found(
                hypervisor,
                options,
                near,
                report.naming,
            )
        self.errors.append(problem)
        return None

    def _read_tree(
        self,
        hypervisor: str,
        root: Provider | None,
        new_name: str | None = None,
    ) -> None:
        report, written = self._report, self.last_written.tree(hypervisor)
        present = self._locator.find_providers(
            hypervisor, root, written, self._policy
        )
        self.present.update(present)

        def build(peers: Sequence[Reporter]) -> tree.Tree:
            disabled = self._observer.disabled
            return tree.build(
                self._reporter,
                report,
                hypervisor,
                root.uuid if root else None,
                present,
                lambda key: describe(report.naming, key, peers, disabled),
            )

        def needs_read(wanted: tree.Wanted) -> bool:
            return self._differs_from_record(
                wanted, written.records.get(wanted.uuid)
            )

        built = build([self._reporter])
        # Finding peers costs database queries. Skip that unless a provider may
        # need a write, or a peer may call for a warning.
        if (
            new_name
            or self._may_share(hypervisor)
            or any(map(needs_read, built.providers))
        ):
            carriers = self._neighbourhood.carriers
            peers = carriers.list_peers(report.naming, hypervisor)
            if others := [p for p in peers if p.key != self._reporter.key]:
                self.shared.add(hypervisor)
                built = build([*others, self._reporter])
            self.warnings += warnings.find_shared(
                self._reporter, others, hypervisor
            )
            if new_name:
                self.warnings += warnings.find_duplicates(
                    others, present, new_name
                )
        self.errors.extend(built.errors)

        # Drop the records of providers that are gone or that a peer owns.
        decided = {wanted.key for wanted in built.providers}
        kept = {
            provider.uuid: written.records[provider.uuid]
            for key, provider in present.items()
            if provider.uuid in written.records
            and (key in decided or report.freezes(key))
        }
        self.last_written = self.last_written.with_tree(
            hypervisor, dataclasses.replace(written.under(root), records=kept)
        )
        for wanted in filter(needs_read, built.providers):
            self._read_provider(wanted, kept.get(wanted.uuid))
        # Forget a hypervisor that has no reported capacity, unless the audit
        # would still find our providers there. Without their records, every
        # audit would queue another sync for them.
        searched = new_name or hypervisor in report.hypervisors_to_search
        if hypervisor not in report.hypervisors_with_capacity and not (
            searched and present
        ):
            self.vacated.add(hypervisor)

    def _differs_from_record(
        self, wanted: tree.Wanted, record: WrittenProvider | None
    ) -> bool:
        provider = self.present.get(wanted.key)
        return not (
            record
            and provider
            and record.digest == wanted.digest
            and record.is_unchanged(provider)
            and (self._policy.cheap or record.is_settled)
            # A new mapping of one bridge may take a network's trait off
            # another, whose own report is as before.
            and not (self._is_new_report and self._networks.segments)
        )

    def _read_provider(
        self, wanted: tree.Wanted, record: WrittenProvider | None
    ) -> None:
        provider, near = self.present.get(wanted.key), self._neighbourhood
        settings = self._observer.settings
        around = steps.Surroundings(
            record,
            [near.ledgers[wanted.uuid]],
            contents.find_trait_rules(
                near.carriers,
                self._reporter,
                wanted.key,
                self._networks,
                settings.offloaded_physnets,
            ),
        )
        try:
            self._check_name_is_free(wanted, provider)
            observed = provider and self._read_contents(
                wanted, provider, around
            )
        except problems.Rejected as rejected:
            self.errors.append(rejected.problem)
            self.last_written = self.last_written.invalidate_provider(
                wanted.key.hypervisor, wanted.uuid
            )
            return
        # Without allocations, both ways of closing write the same.
        if observed and observed.allocations and self._may_reserve_total:
            around = dataclasses.replace(around, reserve_withdrawn=True)
        step = steps.make_step(wanted, observed, around)
        if step.record.reserved:
            # Before reserving, read the ports again. A server that was deleted
            # between our reads of the ports and of the allocations would look
            # like a port without an allocation.
            ledgers = [*around.ledgers, near.read_ledgers()[wanted.uuid]]
            around = dataclasses.replace(around, ledgers=ledgers)
            step = steps.make_step(wanted, observed, around)
        self.steps.append(step)

    def _check_name_is_free(
        self, wanted: tree.Wanted, provider: Provider | None
    ) -> None:
        if not self._policy.thorough or wanted.role is not tree.Role.OFFERED:
            return
        if provider and provider.name == wanted.name:
            return
        holder = self._placement.by_name(wanted.name)
        if holder and holder.uuid != wanted.uuid:
            raise problems.Rejected(
                problems.name_taken(wanted.name, holder.name, holder.uuid)
            )

    def _read_contents(
        self,
        wanted: tree.Wanted,
        listed: Provider,
        around: steps.Surroundings,
    ) -> Observed:
        # Keep the generation from the first of the three reads. If another
        # writer changes the provider after that read, our write conflicts, or
        # the next sync sees a newer generation and reads again.
        traits, generation = self._placement.traits(listed)
        provider = listed._replace(generation=generation)
        inventories = self._placement.inventories(provider)
        record = around.record
        usage_is_moot = (
            record
            and record.is_unchanged(provider)
            and record.is_settled
            and not (wanted.closed or record.closed)
            and not (
                around.ledgers[0].guarantees
                or around.traits.list_doubtful(traits)
            )
            and not steps.shrinks(wanted, inventories)
        )
        if usage_is_moot or not any(map(owns_class, inventories)):
            return Observed(provider, traits, inventories, {})
        allocations = self._placement.allocations(provider)
        return Observed(provider, traits, inventories, allocations)


def _order(
    found: list[steps.Step], present: Mapping[ProviderKey, Provider]
) -> list[steps.Step]:
    """Order the steps, and drop those that cannot run.

    When capacity moves to another hypervisor, its old provider is emptied
    last, after the new provider has been written.
    """
    existing = {provider.uuid for provider in present.values()}
    ordered = []
    for step in sorted(found, key=lambda step: bool(step.moves_to)):
        if step.can_run(existing, failed=()):
            existing.add(step.wanted.uuid)
            ordered.append(step)
    return ordered
