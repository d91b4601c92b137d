"""The REST calls, and the one place where HTTP errors become messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib import parse

from keystoneauth1 import exceptions as ks_exc
from osc_lib import exceptions

from neutron_rp_sync.text import printable

Resource = dict[str, Any]


class Collection(NamedTuple):
    # The resource's key in the body of a reply.
    singular: str
    # The alias of the API extension that provides the resource.
    alias: str

    @property
    def plural(self) -> str:
        name = self.singular
        return f'{name[:-1]}ies' if name.endswith('y') else f'{name}s'

    def path(self, member: str | None = None, action: str = '') -> str:
        path = '/' + self.plural.replace('_', '-')
        if member is None:
            return path
        path += '/' + parse.quote(member, safe='')
        if action:
            return f'{path}/{action}'
        # Without ``.json``, Neutron would take the text after the last dot for
        # the format of the reply.
        return f'{path}.json' if '.' in member else path


SYNCS = Collection('agent_resource_sync', 'agent-resource-sync')
PROVIDERS = Collection('agent_resource_provider', SYNCS.alias)
STATUSES = Collection('agent_resource_status_report', 'agent-resource-status')
METRICS = Collection('agent_resource_metric', STATUSES.alias)
EVENTS = Collection('agent_resource_event', 'agent-resource-history')
CAPACITIES = Collection('agent_resource_capacity', 'agent-resource-capacity')
FITS = Collection('agent_resource_fit', CAPACITIES.alias)
USAGES = Collection('agent_resource_usage', 'agent-resource-usage')
QUOTAS = Collection('quota', 'agent-resource-quota')
ALLOCATIONS = Collection(
    'agent_resource_allocation', 'agent-resource-allocation'
)
REPAIRS = Collection('agent_resource_allocation_repair', ALLOCATIONS.alias)

_NOT_ALLOWED = 'Not allowed; by default this needs the admin role'


class ApiError(exceptions.CommandError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(printable(message))
        self.status = status


class NoAnswer(ApiError):
    """The connection was lost, so a write may or may not have been made."""


class Client:
    def __init__(self, app: Any) -> None:
        self.network = app.client_manager.network
        self._lost_a_write = False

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
            # Use a marker, not the link's URL, which may be wrong behind a
            # proxy.
            query['marker'] = page[-1]['id']

    def show(self, collection: Collection, member: str) -> Resource:
        return dict(self.call(collection, 'GET', member)[collection.singular])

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
        """Return the body of the reply. Every failure is an ``ApiError``."""
        is_write = method != 'GET'
        if is_write and self._lost_a_write:
            # After one write got no answer, send no more. Each could wait for
            # a timeout, and leave another result unknown.
            raise ApiError(503, 'Not tried, since the connection was lost.')
        if is_write:
            # Older SDKs would resend the write after a lost connection.
            options['connect_retries'] = 0
        path = collection.path(member, action)
        try:
            reply = self.network.request(
                path, method, raise_exc=False, **options
            )
            if not reply.ok:
                raise self._error(reply, collection.alias)
            return reply.json() if reply.content else {}
        except ks_exc.HttpError as error:
            raise ApiError(error.http_status, str(error)) from None
        except (ks_exc.ConnectionError, ValueError) as error:
            self._lost_a_write |= is_write
            doubt = ', so the last change may have been made' * is_write
            message = f'Neutron did not answer{doubt}: {error}'
            raise NoAnswer(503, message) from None

    def _lacks(self, alias: str) -> bool:
        path = f'/extensions/{alias}'
        reply = self.network.request(path, 'GET', raise_exc=False)
        return bool(reply.status_code == 404)

    def _error(self, reply: Any, alias: str) -> ApiError:
        status = reply.status_code
        try:
            error = reply.json()['NeutronError']
            kind, message = error['type'], error['message']
        except (ValueError, LookupError, TypeError):
            kind, message = '', reply.reason
        if kind.startswith(('AgentResource', 'Placement', 'Port')):
            return ApiError(status, str(message))
        if status == 404 and self._lacks(alias):
            cure = 'Upgrade neutron-rp-sync on its Neutron servers.'
            if self._lacks(SYNCS.alias):
                cure = (
                    'Its Neutron needs rp_sync in [DEFAULT] service_plugins.'
                )
            return ApiError(
                404, f'This cloud has no {alias} extension. {cure}'
            )
        if status == 404:
            # Neutron hides a resource from those who may not see it.
            return ApiError(403, f'{_NOT_ALLOWED}.')
        if status == 403:
            return ApiError(status, f'{_NOT_ALLOWED}: {message}')
        return ApiError(status, f'Neutron answered {status}: {message}')
