"""The calls that we make to Placement.

neutron-lib's client will not do: it flattens every 4xx into one exception,
and cannot list inventories or allocations.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any
from urllib import parse

from neutron_rp_sync.model import plan
from neutron_rp_sync.model.providers import (
    Allocations,
    Inventories,
    Inventory,
    Observed,
    Provider,
)
from neutron_rp_sync.placement import jsonstream
from neutron_rp_sync.placement.transport import Transport
from neutron_rp_sync.text import quote

_PROVIDERS = '/resource_providers'
_CHUNK = 1 << 16
_INVENTORY_FIELDS = [field.name for field in dataclasses.fields(Inventory)]


class Placement:
    """Every method may raise one of the kinds of ``problems.SyncError``."""

    def __init__(self, transport: Transport) -> None:
        self._request = transport.request

    def all_providers(self) -> Iterator[Provider]:
        with self._request(
            'list all providers', 'GET', _PROVIDERS, stream=True
        ) as reply:
            chunks = reply.iter_content(_CHUNK)
            for item in jsonstream.items(chunks, 'resource_providers'):
                yield _provider(item)

    def tree(self, member: str) -> dict[str, Provider]:
        """List the whole tree that a provider is in; nothing if it is gone."""
        found = self._search(f'list the tree of {member}', in_tree=member)
        return {provider.uuid: provider for provider in found}

    def by_name(self, name: str) -> Provider | None:
        # To Placement an empty name is no filter at all.
        found = name and self._search(f'look up {quote(name)}', name=name)
        return found[0] if found else None

    def by_uuid(self, uuid: str) -> Provider | None:
        found = self._search(f'look up {uuid}', uuid=uuid)
        return found[0] if found else None

    def traits(self, provider: Provider) -> tuple[frozenset[str], int]:
        """Read the traits, and the generation that they belong to."""
        with self._read(provider, 'traits') as reply:
            body = reply.json()
            return frozenset(body['traits']), _generation(body)

    def inventories(self, provider: Provider) -> Inventories:
        with self._read(provider, 'inventories') as reply:
            return {
                name: Inventory(**{f: fields[f] for f in _INVENTORY_FIELDS})
                for name, fields in reply.json()['inventories'].items()
            }

    def usages(self, provider: Provider) -> dict[str, int]:
        with self._read(provider, 'usages') as reply:
            return dict(reply.json()['usages'])

    def allocations(self, provider: Provider) -> Allocations:
        with self._read(provider, 'allocations') as reply:
            return {
                consumer: dict(held['resources'])
                for consumer, held in reply.json()['allocations'].items()
            }

    def observe(self, provider: Provider) -> Observed:
        traits, _ = self.traits(provider)
        inventories = self.inventories(provider)
        allocations = self.allocations(provider) if inventories else {}
        return Observed(provider, traits, inventories, allocations)

    def apply(self, provider: Provider, change: plan.Change) -> Provider:
        """Make one write, and return the provider as that leaves it."""
        if isinstance(change, plan.SetTraits):
            return self._replace(provider, 'traits', sorted(change.traits))
        if isinstance(change, plan.SetInventories):
            inventories = {
                name: vars(inventory)
                for name, inventory in change.inventories.items()
            }
            return self._replace(provider, 'inventories', inventories)
        body = {'name': change.name, 'parent_provider_uuid': change.parent}
        if isinstance(change, plan.Create):
            with self._request(
                f'create {quote(change.name)}',
                'POST',
                _PROVIDERS,
                {**body, 'uuid': provider.uuid},
            ) as reply:
                return _provider(reply.json())
        with self._request(
            f'rename or move {quote(change.name)}',
            'PUT',
            _path(provider),
            body,
        ) as reply:
            # This write takes no generation, so the one in its reply may
            # stand for changes that we never saw.
            moved = _provider(reply.json())
            return moved._replace(generation=provider.generation)

    def define_trait(self, trait: str) -> None:
        path = f'/traits/{parse.quote(trait, safe="")}'
        with self._request(f'define the trait {trait}', 'PUT', path):
            pass

    def delete(self, provider: Provider) -> None:
        action = f'delete {quote(provider.name)}'
        with self._request(action, 'DELETE', _path(provider)):
            pass

    def _search(self, action: str, **query: str) -> list[Provider]:
        path = f'{_PROVIDERS}?{parse.urlencode(query)}'
        with self._request(action, 'GET', path) as reply:
            return list(map(_provider, reply.json()['resource_providers']))

    def _read(self, provider: Provider, part: str) -> Any:
        action = f'read the {part} of {quote(provider.name)}'
        return self._request(action, 'GET', f'{_path(provider)}/{part}')

    def _replace(self, provider: Provider, part: str, new: object) -> Provider:
        with self._request(
            f'set the {part} of {quote(provider.name)}',
            'PUT',
            f'{_path(provider)}/{part}',
            {part: new, 'resource_provider_generation': provider.generation},
        ) as reply:
            return provider._replace(generation=_generation(reply.json()))


def _path(provider: Provider) -> str:
    return f'{_PROVIDERS}/{parse.quote(provider.uuid, safe="")}'


def _generation(body: Mapping[str, Any]) -> int:
    return int(body['resource_provider_generation'])


def _provider(item: Mapping[str, Any]) -> Provider:
    return Provider(
        item['uuid'],
        item['name'],
        item['parent_provider_uuid'],
        item['generation'],
    )
