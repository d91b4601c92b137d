"""The REST calls, and the one place where HTTP errors become messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib import parse

from osc_lib import exceptions

from neutron_rp_sync.text import printable

Resource = dict[str, Any]


class Extension(NamedTuple):
    alias: str
    # What a server without it cannot do: "This cloud cannot ...".
    feature: str


class Collection(NamedTuple):
    # As in the body of a reply.
    plural: str
    singular: str
    extension: Extension

    def path(self, member: str | None = None, action: str = '') -> str:
        path = '/' + self.plural.replace('_', '-')
        if member is None:
            return path
        path += '/' + parse.quote(member, safe='')
        if action:
            return f'{path}/{action}'
        # Or Neutron would take what follows the last dot for a format.
        return f'{path}.json' if '.' in member else path


SYNC = Extension('agent-resource-sync', 'show syncs')
STATUS = Extension('agent-resource-status', 'give a status or metrics')
HISTORY = Extension('agent-resource-history', 'give a history')
DISABLE = Extension('agent-resource-provider-disable', 'disable providers')
CAPACITY = Extension('agent-resource-capacity', 'sum up capacity')
ALLOCATION = Extension('agent-resource-allocation', 'check allocations')

SYNCS = Collection('agent_resource_syncs', 'agent_resource_sync', SYNC)
PROVIDERS = Collection(
    'agent_resource_providers', 'agent_resource_provider', SYNC
)
STATUSES = Collection(
    'agent_resource_status_reports', 'agent_resource_status_report', STATUS
)
METRICS = Collection('agent_resource_metrics', 'agent_resource_metric', STATUS)
EVENTS = Collection('agent_resource_events', 'agent_resource_event', HISTORY)
CAPACITIES = Collection(
    'agent_resource_capacities', 'agent_resource_capacity', CAPACITY
)
FITS = Collection('agent_resource_fits', 'agent_resource_fit', CAPACITY)
ALLOCATIONS = Collection(
    'agent_resource_allocations', 'agent_resource_allocation', ALLOCATION
)
REPAIRS = Collection(
    'agent_resource_allocation_repairs',
    'agent_resource_allocation_repair',
    ALLOCATION,
)

_NOT_ALLOWED = 'Not allowed; by default this needs the admin role'


class ApiError(exceptions.CommandError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(printable(message))
        self.status = status


class MissingExtension(ApiError):
    pass


class Client:
    def __init__(self, app: Any) -> None:
        self.network = app.client_manager.network
        self._extensions: dict[Extension, bool] = {}

    def list(
        self, collection: Collection, **filters: object
    ) -> list[Resource]:
        """Read every page. A filter that is None is not sent."""
        return list(self.pages(collection, **filters))

    def pages(
        self, collection: Collection, **filters: object
    ) -> Iterator[Resource]:
        query = {k: v for k, v in filters.items() if v is not None}
        while True:
            body = self.call(collection, 'GET', params=query)
            page = body[collection.plural]
            yield from page
            links = body.get(f'{collection.plural}_links', ())
            more = any(link['rel'] == 'next' for link in links)
            if query.get('all_pages') or not (page and more):
                return
            # Not the link's own address, which a proxy may have got wrong.
            query['marker'] = page[-1]['id']

    def show(
        self, collection: Collection, member: str, **query: object
    ) -> Resource:
        body = self.call(collection, 'GET', member, params=query)
        return dict(body[collection.singular])

    def update(
        self, collection: Collection, member: str, **fields: object
    ) -> Resource:
        body = {collection.singular: fields}
        reply = self.call(collection, 'PUT', member, json=body)
        return dict(reply[collection.singular])

    def resync(self, agent_id: str) -> Resource:
        reply = self.call(SYNCS, 'PUT', agent_id, 'resync', json={})
        return dict(reply[SYNCS.singular])

    def plan(self, agent_id: str) -> Resource:
        return self.call(SYNCS, 'GET', agent_id, 'plan')

    def call(
        self,
        collection: Collection,
        method: str,
        member: str | None = None,
        action: str = '',
        **options: object,
    ) -> Resource:
        reply = self.network.request(
            collection.path(member, action), method, raise_exc=False, **options
        )
        if not reply.ok:
            raise self._error(reply, collection.extension)
        return reply.json() if reply.content else {}

    def has(self, extension: Extension) -> bool:
        if extension not in self._extensions:
            reply = self.network.request(
                f'/extensions/{extension.alias}', 'GET', raise_exc=False
            )
            if not reply.ok and reply.status_code != 404:
                raise self._error(reply, extension)
            self._extensions[extension] = reply.ok
        return self._extensions[extension]

    def require(self, extension: Extension) -> None:
        if self.has(extension):
            return
        if self.has(SYNC):
            raise MissingExtension(
                404,
                f'This cloud cannot {extension.feature}: it lacks the '
                f'{extension.alias} extension. Upgrade neutron-rp-sync on '
                'its Neutron servers.',
            )
        raise MissingExtension(
            404,
            f'This cloud has no {SYNC.alias} extension. Its Neutron needs '
            'rp_sync in [DEFAULT] service_plugins.',
        )

    def _error(self, reply: Any, extension: Extension) -> ApiError:
        status = reply.status_code
        try:
            error = reply.json()['NeutronError']
            kind, message = error['type'], error['message']
        except (ValueError, LookupError, TypeError):
            kind, message = '', reply.reason
        if kind.startswith(('AgentResource', 'Placement', 'Port')):
            return ApiError(status, str(message))
        if status == 404:
            self.require(extension)
            # Neutron hides a resource from those who may not see it.
            return ApiError(403, f'{_NOT_ALLOWED}.')
        if status == 403:
            return ApiError(status, f'{_NOT_ALLOWED}: {message}')
        return ApiError(status, f'Neutron answered {status}: {message}')
