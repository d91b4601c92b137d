"""The REST calls, and the one place where HTTP errors become messages."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib import parse

from osc_lib import exceptions

from neutron_rp_sync.text import printable

Resource = dict[str, Any]

_SYNCS = '/agent-resource-syncs'
_PROVIDERS = '/agent-resource-providers'
# The server reads two things from Placement for each provider of a page.
_PROVIDER_PAGE = 500


class ApiError(exceptions.CommandError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(printable(message))
        self.status = status


class Client:
    def __init__(self, app: Any) -> None:
        self._network = app.client_manager.network

    def syncs(self, **filters: object) -> list[Resource]:
        return list(self._pages(_SYNCS, 'agent_resource_syncs', filters))

    def sync(self, agent_id: str) -> Resource:
        path = _member(_SYNCS, agent_id)
        return dict(self._call('GET', path)['agent_resource_sync'])

    def resync(self, agent_id: str) -> Resource:
        path = _member(_SYNCS, agent_id) + '/resync'
        return dict(self._call('PUT', path, json={})['agent_resource_sync'])

    def plan(self, agent_id: str) -> Resource:
        return self._call('GET', _member(_SYNCS, agent_id) + '/plan')

    def providers(self, **filters: object) -> list[Resource]:
        query = {**filters, 'sort_key': 'name', 'sort_dir': 'asc'}
        query['limit'] = _PROVIDER_PAGE
        return list(self._pages(_PROVIDERS, 'agent_resource_providers', query))

    def provider(self, uuid: str) -> Resource:
        path = _member(_PROVIDERS, uuid)
        return dict(self._call('GET', path)['agent_resource_provider'])

    def delete_provider(self, uuid: str) -> None:
        self._call('DELETE', _member(_PROVIDERS, uuid))

    def _pages(
        self, path: str, key: str, filters: Mapping[str, object]
    ) -> Iterator[Resource]:
        query = {k: v for k, v in filters.items() if v is not None}
        while True:
            body = self._call('GET', path, params=query)
            yield from body[key]
            links = body.get(f'{key}_links', ())
            if not (body[key] and any(x['rel'] == 'next' for x in links)):
                return
            # Not the link's own address, which a proxy may have got wrong.
            query['marker'] = body[key][-1]['id']

    def _call(self, method: str, path: str, **options: object) -> Resource:
        reply = self._network.request(path, method, raise_exc=False, **options)
        if not reply.ok:
            raise ApiError(reply.status_code, _explain(reply))
        return reply.json() if reply.content else {}


def _member(collection: str, member: str) -> str:
    return f'{collection}/{parse.quote(member, safe="")}'


def _explain(reply: Any) -> str:
    try:
        error = reply.json()['NeutronError']
        kind, message = error['type'], error['message']
    except (ValueError, LookupError, TypeError):
        kind, message = '', reply.reason
    if kind.startswith('AgentResource') or kind == 'PlacementUnavailable':
        return str(message)
    if reply.status_code == 404:
        return (
            'This cloud has no agent-resource-sync extension. Its Neutron '
            'needs rp_sync in [DEFAULT] service_plugins.'
        )
    if reply.status_code == 403:
        return f'Not allowed; by default this needs the admin role: {message}'
    return f'Neutron answered {reply.status_code}: {message}'
