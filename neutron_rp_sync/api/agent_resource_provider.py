"""/agent-resource-providers: list, show and delete."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oslo_utils import uuidutils

from neutron_rp_sync.api import definition, exceptions, views
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.db import agents, queue
from neutron_rp_sync.model import drivers, problems
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.model.tree import Claimant
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.sync.workers import Pool
from neutron_rp_sync.text import printable, quote, some_of

Row = dict[str, Any]
Rows = list[Row]
Filters = Mapping[str, Sequence[Any]]

_ANY_CASE = ('host', 'hypervisor', 'agent_type', 'name')


@dataclasses.dataclass(frozen=True)
class ProviderApi:
    drivers: drivers.Drivers
    placement: Placement
    pool: Pool

    def list(self, query: Query) -> Rows:
        order = query.order(definition.PROVIDERS)
        filters = query.conditions(definition.PROVIDERS)
        with exceptions.placement_needed():
            found, narrow = self._candidates(filters)
            rows = self._describe(found.values(), narrow)
            for name, ascending in reversed(order):
                rows.sort(key=_sort_key(name), reverse=not ascending)
            if query.marker:
                rows = _after(rows, query.marker.lower())
            page = [row for row in rows if _matches(row, filters)]
            page = page[: query.limit or None]
            # Only now, for the page alone: it takes two requests a provider.
            if query.wants('resources'):
                for row in page:
                    row['resources'] = self._resources(found[row['id']])
        return query.present(page)

    def show(self, uuid: str) -> Row:
        with exceptions.placement_needed():
            provider, row = self._find(uuid)
            return {**row, **views.contents(self.placement.observe(provider))}

    def delete(self, uuid: str) -> None:
        with exceptions.placement_needed():
            provider, row = self._find(uuid)
            self._refuse_if_needed(provider, row)
            try:
                self.placement.delete(provider)
            except problems.Stale:
                self._refuse_if_needed(*self._find(uuid))
                raise
        # An agent may have begun to report it just before it went.
        for each in agents.claimants(self.drivers, row['hypervisor']):
            if each.report and row['hypervisor'] in each.report.required:
                self.pool.wake([queue.recheck(each.agent_id)])

    def _refuse_if_needed(self, provider: Provider, row: Row) -> None:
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

    def _find(self, uuid: str) -> tuple[Provider, Row]:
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
        if not uuidutils.is_uuid_like(uuid) or len(uuid) != 36:
            return None
        return self.placement.by_uuid(uuid.lower())

    def _candidates(
        self, filters: Filters
    ) -> tuple[dict[str, Provider], bool]:
        """List no more of Placement than the filters can match.

        Also tell whether that was less than all of it.
        """
        found: Iterable[Provider | None]
        narrow = True
        if 'id' in filters:
            found = map(self._by_uuid, filters['id'])
        elif 'name' in filters:
            found = map(self.placement.by_name, filters['name'])
        elif hosts := filters.get('host') or filters.get('hypervisor'):
            found = [p for host in hosts for p in self._on_host(host)]
        else:
            found, narrow = self.placement.all_providers(), False
        return {p.uuid: p for p in found if p}, narrow

    def _on_host(self, host: str) -> Iterable[Provider]:
        spelt = host.casefold()
        hypervisors = {host, spelt}
        for claimant in agents.claimants(self.drivers, host):
            hypervisors.update(
                name
                for name in claimant.hypervisors
                if spelt in (name.casefold(), claimant.host.casefold())
            )
        found: dict[str, Provider] = {}
        if root := self.placement.by_name(host):
            found = self.placement.tree(root.uuid)
        # By our own UUIDs too: Nova's provider may have another name by now.
        for hypervisor in sorted(hypervisors):
            for driver in self.drivers.values():
                if (uuid := driver.provider_uuid(hypervisor)) not in found:
                    found.update(self.placement.tree(uuid))
        return found.values()

    def _describe(self, providers: Iterable[Provider], narrow: bool) -> Rows:
        """Describe those that are ours, from their names and the reports."""
        ours = [
            (provider, *identity)
            for provider in providers
            if (identity := drivers.identify(self.drivers, provider))
        ]
        hypervisors = {position.hypervisor for *_, position in ours}
        claimants = collections.defaultdict(list)
        for mentioning in hypervisors if narrow else [None]:
            for claimant in agents.claimants(self.drivers, mentioning):
                for name in claimant.hypervisors:
                    if mentioning in (None, name):
                        claimants[claimant.agent_type, name].append(claimant)
        return [
            _row(
                provider,
                driver,
                position,
                claimants[driver.agent_type, position.hypervisor],
            )
            for provider, driver, position in ours
        ]

    def _resources(self, provider: Provider) -> Row:
        try:
            inventories = self.placement.inventories(provider)
            usages = self.placement.usages(provider) if inventories else {}
        except problems.Stale:
            return {}  # It was deleted since the listing.
        return views.resources(inventories, usages)


def _row(
    provider: Provider,
    driver: drivers.Driver,
    position: drivers.Position,
    claimants: Iterable[Claimant],
) -> Row:
    claims = [each for each in claimants if each.reports(position)]
    # As in a sync: capacity beats none, and then the last to start wins.
    claims.sort(key=lambda each: bool(each.capacity_at(position)))
    agent = claims[-1] if claims else None
    offer = (
        agent.report.offers.get(position) if agent and agent.report else None
    )
    return {
        'id': provider.uuid,
        'name': provider.name,
        'parent_id': provider.parent,
        'agent_id': agent.agent_id if agent else None,
        'agent_type': driver.agent_type,
        'host': agent.host if agent else None,
        'hypervisor': position.hypervisor,
        'device': position.device,
        'physnet': offer.physnet if offer else None,
        'orphaned': agent is None,
    }


def _matches(row: Row, filters: Filters) -> bool:
    for name, values in filters.items():
        have = (
            [row[name], row['hypervisor']] if name == 'host' else [row[name]]
        )
        if name in _ANY_CASE:
            have = [value.casefold() for value in have if value]
            values = [value.casefold() for value in values]
        if not any(value in values for value in have):
            return False
    return True


def _sort_key(name: str) -> Any:
    return lambda row: (row[name] is not None, row[name])


def _after(rows: Rows, marker: str) -> Rows:
    for index, row in enumerate(rows):
        if row['id'] == marker:
            return rows[index + 1 :]
    raise exceptions.AgentResourceProviderNotFound(
        id=quote(marker), reason='the marker names no provider of this listing'
    )
