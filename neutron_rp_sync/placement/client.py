"""The calls that we make to Placement.

neutron-lib's client will not do: it flattens every 4xx into one exception,
and cannot list inventories or allocations.
"""

import dataclasses
import time
from collections.abc import Mapping
from typing import Any
from urllib import parse

from neutron_rp_sync.model import changes, problems
from neutron_rp_sync.model.providers import (
    Allocated,
    Allocations,
    Inventories,
    Inventory,
    Observed,
    Provider,
    Summary,
    Usage,
)
from neutron_rp_sync.placement.transport import Request, Transport
from neutron_rp_sync.text import quote

_PROVIDERS = '/resource_providers'
_GENERATION = 'resource_provider_generation'
_INVENTORY_FIELDS = [field.name for field in dataclasses.fields(Inventory)]


@dataclasses.dataclass(frozen=True)
class Placement:
    """Every method may raise one of the kinds of ``problems.SyncError``."""

    transport: Transport

    def within(self, seconds: float) -> 'Placement':
        """Return a client whose calls must all end within ``seconds``."""
        deadline = time.monotonic() + seconds
        return Placement(Transport(self.transport.service, deadline))

    def all_providers(self) -> list[Provider]:
        return self._search('list all providers')

    def tree(self, member: str) -> dict[str, Provider]:
        """List the tree that contains ``member``; empty if that is gone."""
        found = self._search(f'list the tree of {member}', in_tree=member)
        return {provider.uuid: provider for provider in found}

    def by_name(self, name: str) -> Provider | None:
        if not name:
            return None  # Placement would take an empty name as no filter.
        try:
            found = self._search(f'look up {quote(name)}', name=name)
        except problems.Rejected:
            # Placement answers 500 for a name that MySQL's three-byte utf8
            # cannot hold. No provider can have such a name.
            if max(name) <= '\uffff':
                raise
            return None
        return found[0] if found else None

    def by_uuid(self, uuid: str) -> Provider | None:
        found = self._search(f'look up {uuid}', uuid=uuid)
        return found[0] if found else None

    def summaries(
        self, resource_class: str, root: str | None
    ) -> dict[str, Summary]:
        """Return the provider summaries of the trees with this class free.

        :param root: limit the query to this provider's tree.
        """
        query = {'resources': f'{resource_class}:1', 'in_tree': root}
        path = '/allocation_candidates?' + parse.urlencode(
            {name: value for name, value in query.items() if value}
        )
        shared_traits: dict[frozenset[str], frozenset[str]] = {}
        shared: dict[object, Summary] = {}

        def compact(item: dict[str, Any]) -> object:
            # Shrink each object as it is parsed, and share equal ones: a large
            # cloud has 100,000 summaries.
            if 'capacity' in item:
                return Usage(item['capacity'], item['used'])
            if 'traits' in item:
                traits = frozenset(item['traits'])
                traits = shared_traits.setdefault(traits, traits)
                return shared.setdefault(
                    (traits, *item['resources'].items()),
                    Summary(traits, item['resources']),
                )
            return None if 'allocations' in item else item

        key = 'provider_summaries'
        request = Request('summarize the providers', 'GET', path)
        return dict(self.transport.fetch(request, key, compact)[key])

    def traits(self, provider: Provider) -> tuple[frozenset[str], int]:
        """Read the traits, and the generation that they belong to."""
        body = self._read(provider, 'traits')
        return frozenset(body['traits']), body[_GENERATION]

    def inventories(self, provider: Provider) -> Inventories:
        return self.inventories_with_generation(provider)[1]

    def inventories_with_generation(
        self, provider: Provider
    ) -> tuple[Provider, Inventories]:
        body = self._read(provider, 'inventories')
        return provider._replace(generation=body[_GENERATION]), {
            name: Inventory(**{f: fields[f] for f in _INVENTORY_FIELDS})
            for name, fields in body['inventories'].items()
        }

    def allocations(self, provider: Provider) -> Allocations:
        return {k: v.resources for k, v in self.consumers(provider).items()}

    def consumers(self, provider: Provider) -> dict[str, Allocated]:
        found = self._read(provider, 'allocations')['allocations']
        return {
            consumer: Allocated(
                allocated['resources'], allocated['consumer_generation']
            )
            for consumer, allocated in found.items()
        }

    def read_whole(self, provider: Provider) -> Observed:
        traits, generation = self.traits(provider)
        provider = provider._replace(generation=generation)
        inventories = self.inventories(provider)
        allocations = self.allocations(provider) if inventories else {}
        return Observed(provider, traits, inventories, allocations)

    def write(self, provider: Provider, change: changes.Change) -> Provider:
        """Make one write, and return the provider as that leaves it."""
        if isinstance(change, changes.SetTraits):
            return self._replace(provider, 'traits', sorted(change.traits))
        if isinstance(change, changes.SetInventories):
            inventories = {
                name: vars(inventory)
                for name, inventory in change.inventories.items()
            }
            return self._replace(provider, 'inventories', inventories)
        body = {'name': change.name, 'parent_provider_uuid': change.parent}
        if isinstance(change, changes.Create):
            action = f'create {quote(change.name)}'
            body['uuid'] = provider.uuid
            request = Request(action, 'POST', _PROVIDERS, body)
            return _provider(self.transport.fetch(request, 'uuid'))
        action = f'rename or move {quote(change.name)}'
        request = Request(action, 'PUT', _path(provider), body)
        moved = _provider(self.transport.fetch(request, 'uuid'))
        # Placement checks no generation for this PUT, so the generation in its
        # reply may include another writer's change. Keep the one we read, so
        # that our next write conflicts in that case.
        return moved._replace(generation=provider.generation)

    def define_trait(self, trait: str) -> None:
        path = f'/traits/{parse.quote(trait, safe="")}'
        self.transport.send(Request(f'define the trait {trait}', 'PUT', path))

    def list_traits(self, prefix: str) -> list[str]:
        path = '/traits?' + parse.urlencode({'name': f'startswith:{prefix}'})
        request = Request('list the traits', 'GET', path)
        return list(self.transport.fetch(request, 'traits')['traits'])

    def delete_trait(self, trait: str) -> None:
        path = f'/traits/{parse.quote(trait, safe="")}'
        self.transport.send(Request(f'delete {trait}', 'DELETE', path))

    def delete(self, provider: Provider) -> None:
        action = f'delete {quote(provider.name)}'
        self.transport.send(Request(action, 'DELETE', _path(provider)))

    def _search(self, action: str, **query: str) -> list[Provider]:
        path = f'{_PROVIDERS}?{parse.urlencode(query)}'.removesuffix('?')
        key = 'resource_providers'
        shared: dict[str | None, str | None] = {}

        def compact(item: dict[str, Any]) -> object:
            if 'uuid' in item:
                for name in ('parent_provider_uuid', 'root_provider_uuid'):
                    item[name] = shared.setdefault(item[name], item[name])
                return _provider(item)
            return item if key in item else None  # Drop the ``links`` objects.

        request = Request(action, 'GET', path)
        return list(self.transport.fetch(request, key, compact)[key])

    def _read(self, provider: Provider, part: str) -> dict[str, Any]:
        action = f'read the {part} of {quote(provider.name)}'
        request = Request(action, 'GET', f'{_path(provider)}/{part}')
        return self.transport.fetch(request, part)

    def _replace(self, provider: Provider, part: str, new: object) -> Provider:
        request = Request(
            f'set the {part} of {quote(provider.name)}',
            'PUT',
            f'{_path(provider)}/{part}',
            {part: new, _GENERATION: provider.generation},
        )
        reply = self.transport.fetch(request, _GENERATION)
        return provider._replace(generation=reply[_GENERATION])


def _path(provider: Provider) -> str:
    return f'{_PROVIDERS}/{parse.quote(provider.uuid, safe="")}'


def _provider(item: Mapping[str, Any]) -> Provider:
    return Provider(
        item['uuid'],
        item['name'],
        item['parent_provider_uuid'],
        item['generation'],
        item['root_provider_uuid'],
    )
