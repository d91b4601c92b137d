"""Send one request to Nova, with Neutron's own [nova] options."""

import copy
from collections.abc import Iterator
from typing import Any

from oslo_config import cfg

from neutron_rp_sync import session

# The first that shows the hosts of a cell that is down.
_HEADERS = {'OpenStack-API-Version': 'compute 2.69'}
# What reading a reply raises if something other than Nova has answered.
BAD_REPLY_ERRORS = (ValueError, LookupError, TypeError, AttributeError)
BAD_REPLY = "The reply is not JSON of Nova's kind."


class NovaError(Exception):
    """One request failed. The text is a sentence for the operator."""


class NovaDown(NovaError):
    """The next request would fail too."""


class NovaRefusesUs(NovaDown):
    """Neutron's [nova] user cannot log in, or is no administrator."""


class NovaAbsent(NovaDown):
    """The cloud has no Nova."""


class NovaNotFound(NovaError):
    pass


# The statuses that say nothing of the next request.
_ERRORS = {400: NovaError, 404: NovaNotFound, 409: NovaError, 500: NovaError}


class Nova:
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        timeout: int,
        kind: type[session.ServiceSession] = session.ServiceSession,
    ) -> None:
        self._conf, self._seconds = conf, timeout
        self._session = kind(
            conf, 'nova', timeout, service_type='compute', version='2.1'
        )

    def within(self, seconds: int) -> 'Nova':
        """Return a client that waits no longer for any one request."""
        hurried = copy.copy(self)
        hurried._seconds = min(seconds, self._seconds)
        return hurried

    def get(self, path: str, request_id: str | None, **query: Any) -> Any:
        return self._call('GET', path, request_id, params=query)

    def send_events(self, request_id: str | None, events: list[Any]) -> None:
        path = '/os-server-external-events'
        self._call('POST', path, request_id, json={'events': events})

    def _call(
        self, method: str, path: str, request_id: str | None, **options: Any
    ) -> Any:
        try:
            reply = self._session.request(
                method,
                path,
                self._seconds,
                headers=_HEADERS,
                global_request_id=request_id,
                **options,
            )
        except session.AuthFailed as cause:
            unused = not (
                self._conf.nova.auth_type
                or self._conf.nova.auth_section
                or self._conf.notify_nova_on_port_status_changes
            )
            raise (NovaAbsent if unused else NovaRefusesUs)(
                f"Neutron's [nova] options cannot be used: {cause}."
            ) from None
        except session.NotInCatalogue as where:
            raise (NovaDown if where.is_elsewhere else NovaAbsent)(
                f"Nova cannot be found: Keystone's catalogue lacks {where}."
            ) from None
        except session.Unreachable as error:
            who = 'Keystone gives no token: ' if error.keystone else ''
            raise NovaDown(f'Nova cannot be asked: {who}{error}.') from None
        status = reply.status_code
        if status in (401, 403):
            raise NovaRefusesUs(
                f"Nova answered {status}. The user in Neutron's [nova] "
                'options needs the admin role.'
            )
        if not reply.ok:
            kind = _ERRORS.get(status, NovaDown)
            raise kind(f'Nova answered {status} to {method} {path}.')
        return reply.json()

    def list_servers(
        self, request_id: str | None, **query: str
    ) -> Iterator[Any]:
        """Yield the servers of all projects that match, page by page."""
        query['all_tenants'] = '1'
        return self._list(
            '/servers/detail', 'servers', 'id', request_id, query
        )

    def list_ids(self, request_id: str | None, **query: Any) -> set[str]:
        """List the servers of all projects that match.

        For a server's details Nova calls Neutron back, and for this it does
        not. So a request to Neutron can wait for it without a deadlock.
        """
        query['all_tenants'] = '1'
        found = self._list('/servers', 'servers', 'id', request_id, query)
        return {each['id'] for each in found}

    def list_migrations(
        self, request_id: str | None, **query: str
    ) -> Iterator[Any]:
        return self._list(
            '/os-migrations', 'migrations', 'uuid', request_id, query
        )

    def _list(
        self,
        path: str,
        name: str,
        marker_key: str,
        request_id: str | None,
        query: dict[str, Any],
    ) -> Iterator[Any]:
        while True:
            page = self.get(path, request_id, **query)
            yield from page[name]
            if not page.get(f'{name}_links'):
                return
            query['marker'] = page[name][-1][marker_key]
