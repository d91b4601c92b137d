"""/agent-resource-providers: list, show and delete."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neutron_rp_sync.api import exceptions, paging, views
from neutron_rp_sync.api.definitions import agent_resource_sync as definition
from neutron_rp_sync.api.resource import Item, Items, Resource
from neutron_rp_sync.db import queue
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import Driver, Position
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.snapshot import Snapshot
from neutron_rp_sync.sources.base import Sources, Wake
from neutron_rp_sync.text import printable, quote, some_of

Filters = Mapping[str, Sequence[Any]]

# Python takes more spellings for a UUID than Placement does.
_UUID = re.compile(r'[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')


@dataclasses.dataclass(frozen=True)
class Providers(Resource):
    name = definition.PROVIDER
    collection = definition.PROVIDERS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    sources: Sources
    placement: Placement
    wake: Wake

    def list(self, context: Any, query: paging.Query) -> Items:
        found, narrow = self._candidates(query.conditions)
        try:
            page = query.walk(self._describe(found.values(), narrow))
        except paging.UnknownMarker:
            raise exceptions.AgentResourceProviderNotFound(
                id=quote(query.marker),
                reason='the marker names no provider of this listing',
            ) from None
        # Only now, for the page alone: it takes two requests a provider.
        if query.wants('resources'):
            for row in page:
                row['resources'] = self._resources(found[row['id']])
        return query.present(page)

    def show(self, context: Any, id: str) -> Item:
        provider, row = self._find(id)
        try:
            observed = self.placement.read_whole(provider)
        except problems.Stale:
            self._find(id)  # A 404, if it has just been deleted.
            raise
        return {**row, **views.show_contents(observed)}

    def delete(self, context: Any, id: str) -> None:
        provider, row = self._find(id)
        try:
            self._refuse_if_needed(provider, row)
            self.placement.delete(provider)
        except problems.Stale:
            self._refuse_if_needed(*self._find(id))
            raise
        # An agent may have begun to report it just before it went.
        hypervisor = row['hypervisor']
        for each in self.sources.list_mentioning(hypervisor):
            if each.report and (
                hypervisor in each.report.hypervisors_with_capacity
            ):
                self.wake([queue.recheck(each.key)])

    def _refuse_if_needed(self, provider: Provider, row: Item) -> None:
        if not row['orphaned']:
            reason = (
                f'the agent {row["agent_id"]} on {quote(row["host"])} '
                'reports it'
            )
        elif consumers := self.placement.allocations(provider):
            reason = (
                f'it is allocated to {printable(some_of(sorted(consumers)))}'
            )
        elif children := [
            quote(member.name)
            for member in self.placement.tree(provider.uuid).values()
            if member.parent == provider.uuid
        ]:
            reason = f'it is the parent of {some_of(sorted(children))}'
        else:
            return
        raise exceptions.AgentResourceProviderInUse(
            name=quote(provider.name), reason=reason
        )

    def _find(self, uuid: str) -> tuple[Provider, Item]:
        provider = self._by_uuid(uuid)
        if provider is None:
            reason = 'Placement has no such provider'
        elif rows := self._describe([provider], narrow=True):
            return provider, rows[0]
        else:
            reason = (
                f"{quote(provider.name)} is not a Neutron agent's provider"
            )
        raise exceptions.AgentResourceProviderNotFound(
            id=quote(uuid), reason=reason
        )

    def _by_uuid(self, uuid: str) -> Provider | None:
        if not _UUID.fullmatch(uuid.lower()):
            return None
        return self.placement.by_uuid(uuid.lower())

    def _candidates(
        self, filters: Filters
    ) -> tuple[dict[str, Provider], bool]:
        """List no more of Placement than the filters can match.

        Also tell whether that was less than all of it.
        """
        found: Iterable[Provider | None]
        if 'id' in filters:
            found = map(self._by_uuid, filters['id'])
        elif 'name' in filters:
            found = map(self.placement.by_name, filters['name'])
        elif hosts := filters.get('host') or filters.get('hypervisor'):
            found = [p for host in hosts for p in self._on_host(host)]
        else:
            return Snapshot.of_cloud(self.placement).providers, False
        return {p.uuid: p for p in found if p}, True

    def _on_host(self, host: str) -> Iterable[Provider]:
        spelt = host.casefold()
        hypervisors = {host, spelt}
        for reporter in self.sources.list_mentioning(host):
            hypervisors.update(
                name
                for name in reporter.hypervisors
                if spelt in (name.casefold(), reporter.host.casefold())
            )
        found: dict[str, Provider] = {}
        if root := self.placement.by_name(host):
            found = self.placement.tree(root.uuid)
        # By our own UUIDs too: Nova's provider may have another name by now.
        for hypervisor in sorted(hypervisors):
            for driver in self.sources.drivers:
                if (uuid := driver.provider_uuid(hypervisor)) not in found:
                    found.update(self.placement.tree(uuid))
        return found.values()

    def _describe(self, providers: Iterable[Provider], narrow: bool) -> Items:
        """Describe those that are ours, from their names and the reports."""
        ours = [
            (provider, *identity)
            for provider in providers
            if (identity := self.sources.identify(provider))
        ]
        hypervisors = {position.hypervisor for *_, position in ours}
        reporters = collections.defaultdict(list)
        for mentioning in hypervisors if narrow else [None]:
            for reporter in (
                self.sources.list_all()
                if mentioning is None
                else self.sources.list_mentioning(mentioning)
            ):
                for name in reporter.hypervisors:
                    if mentioning in (None, name):
                        reporters[reporter.driver, name].append(reporter)
        return [
            _row(
                provider,
                driver,
                position,
                reporters[driver, position.hypervisor],
            )
            for provider, driver, position in ours
        ]

    def _resources(self, provider: Provider) -> Item:
        try:
            inventories = self.placement.inventories(provider)
            usages = self.placement.usages(provider) if inventories else {}
        except problems.Stale:
            return {}  # It was deleted since the listing.
        return views.show_resources(inventories, usages)


def _row(
    provider: Provider,
    driver: Driver,
    position: Position,
    reporters: Iterable[Reporter],
) -> Item:
    reporting = [each for each in reporters if each.reports(position)]
    # As in a sync: capacity beats none, and then the last to start wins.
    reporting.sort(key=lambda each: bool(each.capacity_at(position)))
    agent = reporting[-1] if reporting else None
    offer = (
        agent.report.offers.get(position) if agent and agent.report else None
    )
    return {
        'id': provider.uuid,
        'name': provider.name,
        'parent_id': provider.parent,
        'agent_id': agent.id if agent else None,
        'agent_type': driver.agent_type,
        'host': agent.host if agent else None,
        'hypervisor': position.hypervisor,
        'device': position.device,
        'physnet': offer.physnet if offer else None,
        'orphaned': agent is None,
    }
