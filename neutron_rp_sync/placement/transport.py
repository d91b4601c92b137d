"""Send one request to Placement, and give each failure its error code."""

import concurrent.futures
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

import requests
from keystoneauth1 import exceptions as ks_exc
from oslo_context import context

from neutron_rp_sync.model import problems
from neutron_rp_sync.placement import jsonstream, refusals
from neutron_rp_sync.placement.session import Sessions

_T = TypeVar('_T')

_HEADERS = {'OpenStack-API-Version': 'placement 1.37'}
_CHUNK = 1 << 16


@dataclasses.dataclass(frozen=True)
class Request:
    # Completes "asked to ..." in a message.
    action: str
    method: str
    path: str
    body: Mapping[str, object] | None = None


class _NotPlacement(Exception):
    """Something else has answered, such as a proxy with a page of its own."""


@dataclasses.dataclass(frozen=True)
class Transport:
    sessions: Sessions
    # On the monotonic clock. No request lasts beyond it.
    deadline: float = math.inf

    def send(self, request: Request) -> None:
        """Send a request to which Placement answers with no body."""

        def read(reply: requests.Response) -> None:
            if reply.content or reply.status_code not in (201, 204):
                raise _NotPlacement

        _Exchange(self, request).run(read)

    def fetch(
        self,
        request: Request,
        key: str,
        object_hook: Callable[[dict[str, Any]], Any] | None = None,
    ) -> dict[str, Any]:
        """Return the body of the reply, which must have ``key``."""

        def read(reply: requests.Response) -> dict[str, Any]:
            try:
                body = reply.json(object_hook=object_hook)
            except requests.JSONDecodeError:
                raise _NotPlacement from None
            if not (isinstance(body, dict) and key in body):
                raise _NotPlacement
            return body

        return _Exchange(self, request).run(read)

    def fetch_list(
        self, request: Request, key: str, convert: Callable[[Any], _T]
    ) -> list[_T]:
        """Convert a long list item by item, and never hold its whole text."""

        def read(reply: requests.Response) -> list[_T]:
            items = jsonstream.items(reply.iter_content(_CHUNK), key)
            try:
                return list(map(convert, items))
            except jsonstream.NotAWholeList:
                raise _NotPlacement from None

        return _Exchange(self, request).run(read)


class _Exchange:
    """One request, and the token that it needs, within request_timeout."""

    def __init__(self, transport: Transport, request: Request) -> None:
        self._sessions = transport.sessions
        self._seconds_left = transport.deadline - time.monotonic()
        self._request = request
        current = context.get_current()
        self._global_request_id = current.global_id if current else None
        # Whom we are waiting for: Keystone, until Placement's URL is known.
        self._keystone: str | None = None
        self._endpoint: str | None = None

    def run(self, read: Callable[[requests.Response], _T]) -> _T:
        """Use a thread: a socket's timeout starts again with every byte."""
        future: concurrent.futures.Future[_T] = concurrent.futures.Future()

        def exchange() -> None:
            try:
                future.set_result(self._exchange(read))
            except Exception as error:
                future.set_exception(error)

        seconds = min(self._sessions.timeout, self._seconds_left)
        if seconds <= 0:
            raise problems.PlacementDown(problems.placement_too_slow())
        thread = threading.Thread(target=exchange, daemon=True)
        thread.start()
        thread.join(seconds)
        if future.done():
            return future.result()
        if seconds < self._sessions.timeout:
            raise problems.PlacementDown(problems.placement_too_slow())
        self._raise_unreachable(self._find_cause(TimeoutError()))

    def _exchange(self, read: Callable[[requests.Response], _T]) -> _T:
        try:
            reply = self._send()
            if reply.status_code == 401 and self._sessions.get().invalidate():
                reply.close()
                reply = self._send()  # The token had been revoked.
            with reply:
                if not reply.ok:
                    refusals.raise_for(
                        reply, self._request.action, str(self._endpoint)
                    )
                return read(reply)
        except _NotPlacement:
            self._raise_unreachable(
                "the reply is not JSON of Placement's kind"
            )
        except (ks_exc.Unauthorized, ks_exc.Forbidden) as error:
            self._raise_auth_failed(self._find_cause(error))
        except (
            ks_exc.AuthPluginException,
            ks_exc.AuthorizationFailure,
        ) as error:
            self._raise_auth_failed(error)
        except (ks_exc.ClientException, requests.RequestException) as error:
            self._raise_unreachable(self._find_cause(error))

    def _send(self) -> requests.Response:
        session = self._sessions.get()
        self._keystone = getattr(session.auth, 'auth_url', None)
        self._endpoint = None
        self._endpoint = self._sessions.find_endpoint()
        return session.request(
            self._request.path,
            self._request.method,
            json=self._request.body,
            headers=dict(_HEADERS),
            endpoint_override=self._endpoint,
            global_request_id=self._global_request_id,
            raise_exc=False,
            # Done above, so that Keystone's failure is not called Placement's.
            allow_reauth=False,
            stream=True,
            log=False,  # A debug log would read a long reply whole.
        )

    def _find_cause(self, error: BaseException) -> object:
        """Find the plain cause under the libraries' layers of wrapping."""
        while not isinstance(error, ks_exc.ConnectTimeout):
            if isinstance(error, ks_exc.HttpError):
                return f'Keystone answered {error.http_status}'
            if not (inner := error.__cause__ or error.__context__):
                break
            error = inner
        if isinstance(error, TimeoutError | ks_exc.ConnectTimeout):
            seconds = self._sessions.timeout
            return f'timeout, no answer within request_timeout ({seconds} s)'
        if isinstance(error, ConnectionRefusedError):
            return 'connection refused'
        return getattr(error, 'strerror', None) or error

    def _raise_unreachable(self, cause: object) -> NoReturn:
        if self._endpoint:
            problem = problems.placement_unreachable(self._endpoint, cause)
        else:
            problem = problems.keystone_unreachable(self._keystone, cause)
        raise problems.PlacementDown(problem) from None

    def _raise_auth_failed(self, cause: object) -> NoReturn:
        problem = problems.placement_auth_failed(cause)
        raise problems.PlacementDown(problem) from None
