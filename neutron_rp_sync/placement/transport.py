"""Send one request to Placement, and give each failure its error code."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NoReturn

import requests
from keystoneauth1 import exceptions as ks_exc
from keystoneauth1 import session as ks_session

from neutron_rp_sync.model import problems
from neutron_rp_sync.placement.session import Sessions

_HEADERS = {'OpenStack-API-Version': 'placement 1.37'}
_STALE_CODES = (
    'placement.concurrent_update',
    'placement.duplicate_name',
    'placement.inventory.inuse',
    'placement.resource_provider.inuse',
    'placement.resource_provider.cannot_delete_parent',
)
# Races for which Placement has no code, and answers 400, 404, 409 or 500.
_STALE_DETAILS = (
    'concurrently updated',
    'parent provider uuid does not exist',
    'race condition detected',
    'no resource provider with uuid',
)


class UnknownTrait(problems.Rejected):
    """A trait must be defined before a provider can have it."""


class Transport:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    @contextlib.contextmanager
    def request(
        self,
        action: str,
        method: str,
        path: str,
        body: Mapping[str, object] | None = None,
        stream: bool = False,
    ) -> Iterator[requests.Response]:
        """Yield a successful reply, and answer for errors in reading it.

        :param action: completes "asked to ..." in a message.
        """
        session, endpoint = self._connect()
        try:
            reply = session.request(
                path,
                method,
                json=body,
                headers=dict(_HEADERS),
                endpoint_override=endpoint,
                raise_exc=False,
                stream=stream,
                log=not stream,  # A debug log would read the reply whole.
            )
            with reply:
                if not reply.ok:
                    _raise_for_status(action, endpoint, reply)
                yield reply
        except (ValueError, KeyError, TypeError, AttributeError):
            _unreachable(endpoint, "the reply is not JSON of Placement's kind")
        except (ks_exc.ClientException, requests.RequestException) as error:
            self._raise_for_exception(endpoint, error)

    def _connect(self) -> tuple[ks_session.Session, str]:
        wanted = self._sessions.endpoint_filter
        where = f'the {wanted["interface"]} endpoint'
        if wanted['region_name']:
            where += f' of region {wanted["region_name"]}'
        try:
            session = self._sessions.get()
            endpoint = session.get_endpoint(**wanted)
        except ks_exc.CatalogException:
            endpoint = None
        except ks_exc.ClientException as error:
            self._raise_for_exception(f'{where}, through Keystone', error)
        if not endpoint:
            _unreachable(where, "it is not in Keystone's catalogue")
        return session, endpoint

    def _raise_for_exception(
        self, endpoint: str, error: Exception
    ) -> NoReturn:
        cause: object
        if isinstance(error, ks_exc.Unauthorized | ks_exc.Forbidden):
            cause = f'Keystone answered {error.http_status}'
        elif isinstance(
            error, ks_exc.AuthPluginException | ks_exc.AuthorizationFailure
        ):
            cause = error
        else:
            _unreachable(endpoint, self._network_cause(error))
        raise problems.PlacementDown(problems.placement_auth_failed(cause))

    def _network_cause(self, error: BaseException) -> object:
        """Find the plain cause under the libraries' layers of wrapping."""
        if isinstance(error, ks_exc.HttpError):
            return f'Keystone answered {error.http_status}'
        while inner := error.__cause__ or error.__context__:
            if isinstance(error, ks_exc.ConnectTimeout):
                break
            error = inner
        if isinstance(error, TimeoutError | ks_exc.ConnectTimeout):
            seconds = self._sessions.timeout
            return f'timeout, no answer within request_timeout ({seconds} s)'
        if isinstance(error, ConnectionRefusedError):
            return 'connection refused'
        return getattr(error, 'strerror', None) or error


def _unreachable(endpoint: str, cause: object) -> NoReturn:
    raise problems.PlacementDown(
        problems.placement_unreachable(endpoint, cause)
    )


def _raise_for_status(
    action: str, endpoint: str, reply: requests.Response
) -> NoReturn:
    status = reply.status_code
    if status in (401, 403):
        raise problems.PlacementDown(
            problems.placement_auth_failed(f'{endpoint} answered {status}')
        )
    if status in (502, 503, 504):
        _unreachable(endpoint, f'it answered {status}')
    try:
        error = reply.json()['errors'][0]
        code, detail = error.get('code'), str(error['detail'])
    except (ValueError, LookupError, TypeError, AttributeError):
        # Such a page is not quoted: a proxy may echo our headers in it.
        if status != 500:
            _unreachable(endpoint, f'it answered {status}, and not JSON')
        code, detail = None, 'it gave no explanation'
    if code in _STALE_CODES or any(
        words in detail.lower() for words in _STALE_DETAILS
    ):
        raise problems.Stale(problems.kept_changing(action))
    problem = problems.placement_rejected(
        action, status, detail, reply.headers.get('x-openstack-request-id')
    )
    if 'No such trait' in detail:
        raise UnknownTrait(problem)
    raise problems.Rejected(problem)
