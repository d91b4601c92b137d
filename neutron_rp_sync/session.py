"""Call Placement or Nova on keystoneauth's session, within a deadline.

A socket timeout restarts with every byte received, so a slow reply could take
for ever. Here each read gets only the time left until the deadline. No extra
thread is used.
"""

import contextvars
import functools
import http.client
import io
import os
import threading
import time
from typing import Any

import requests
from keystoneauth1 import exceptions as ks_exc
from keystoneauth1 import loading, token_endpoint
from keystoneauth1 import session as ks_session
from oslo_config import cfg

_DEADLINE: contextvars.ContextVar[float] = contextvars.ContextVar('deadline')


class AuthFailed(Exception):
    """Authentication failed. The argument is the cause."""


class NotInCatalogue(Exception):
    def __init__(self, options: Any, is_elsewhere: bool) -> None:
        region = f' of region {options.region_name}' * bool(
            options.region_name
        )
        super().__init__(f'the {options.endpoint_type} endpoint{region}')
        # The service may exist under another interface, region or token scope.
        self.is_elsewhere = is_elsewhere


class Unreachable(Exception):
    def __init__(self, error: BaseException, url: str, keystone: bool) -> None:
        super().__init__(_find_cause(error))
        self.url = url
        self.keystone = keystone
        self.timed_out = isinstance(self.args[0], TimeoutError)


class ServiceSession:
    """A session to one service, configured by a group of Neutron's options."""

    def __init__(
        self, conf: cfg.ConfigOpts, group: str, timeout: int, **service: Any
    ) -> None:
        """Prepare the session. Nothing connects until the first request.

        :param service: arguments for ``get_endpoint``, such as
            ``service_type``.
        """
        self.timeout = timeout
        self.endpoint = ''
        self._conf, self._group, self._service = conf, group, service
        self._by_pid: dict[int, ks_session.Session] = {}
        # keystoneauth's own lock cannot be waited for with a timeout.
        self._lock = threading.Lock()

    def request(
        self, method: str, path: str, seconds: float, **options: Any
    ) -> requests.Response:
        """Return the whole reply, of any status, within so many seconds."""
        _DEADLINE.set(time.monotonic() + seconds)
        reply = self._send(method, path, **options)
        if reply.status_code == 401 and self._session().invalidate():
            # The cached token may have been revoked. Try once with a new one.
            reply = self._send(method, path, **options)
        return reply

    def _send(
        self, method: str, path: str, headers: dict[str, str], **options: Any
    ) -> requests.Response:
        token = self._authenticate()
        try:
            return self._session().request(
                self.endpoint + path,
                method,
                headers={'Accept': 'application/json', **headers, **token},
                authenticated=False,
                raise_exc=False,
                log=False,  # Debug logging would copy a large reply.
                **options,
            )
        except ks_exc.ClientException as error:
            raise Unreachable(error, self.endpoint, keystone=False) from None

    def _authenticate(self) -> dict[str, str]:
        """Return the headers with a token, and look the endpoint up."""
        options, locked, token = self._conf[self._group], False, None
        try:
            while not locked:
                locked = self._lock.acquire(timeout=_seconds_left())
            session = self._session()
            token = session.get_auth_headers()
            if token is None:
                raise ks_exc.AuthorizationFailure('there is no token')
            endpoint = session.get_endpoint(
                interface=options.endpoint_type,
                region_name=options.region_name,
                **self._service,
            )
        except ks_exc.CatalogException as error:
            is_empty = isinstance(error, ks_exc.EmptyCatalog)
            raise NotInCatalogue(
                options, is_empty or self._is_listed()
            ) from None
        except (ks_exc.Unauthorized, ks_exc.Forbidden) as error:
            raise AuthFailed(_find_cause(error)) from None
        except (ks_exc.AuthPluginException, ks_exc.AuthorizationFailure) as e:
            raise AuthFailed(e) from None
        except (ks_exc.ClientException, TimeoutError) as error:
            url = getattr(self._session().auth, 'auth_url', '')
            raise Unreachable(error, url, keystone=token is None) from None
        finally:
            if locked:
                self._lock.release()
        if not endpoint:
            raise NotInCatalogue(options, self._is_listed())
        self.endpoint = endpoint.rstrip('/')
        return token

    def _is_listed(self) -> bool:
        access = getattr(self._session().auth, 'auth_ref', None)
        # An auth plugin with a fixed token has no catalogue. Assume then that
        # the service exists.
        return not (access and access.has_service_catalog()) or any(
            access.service_catalog.get_endpoints(
                self._service['service_type']
            ).values()
        )

    def _session(self) -> ks_session.Session:
        """Return this process' session. Forks must not share a socket."""
        if os.getpid() not in self._by_pid:
            self._by_pid = {os.getpid(): _load(self._conf, self._group)}
        return self._by_pid[os.getpid()]


class HurriedSession(ServiceSession):
    """For calls inside a request to Neutron, which holds a thread of the API.

    After a timeout, calls fail at once for a while, and then one at a time
    tries again. Otherwise a service that hangs would take every thread.
    """

    _timeout: Unreachable | None = None
    _next_try = 0.0

    def request(
        self, method: str, path: str, seconds: float, **options: Any
    ) -> requests.Response:
        if timeout := self._timeout:
            if time.monotonic() < self._next_try:
                raise timeout.with_traceback(None)
            self._next_try = time.monotonic() + 2 * self.timeout
        try:
            reply = super().request(method, path, seconds, **options)
        except Unreachable as error:
            self._timeout = error if error.timed_out else None
            self._next_try = time.monotonic() + self.timeout
            raise
        self._timeout = None
        return reply


def _load(conf: cfg.ConfigOpts, group: str) -> ks_session.Session:
    auth: Any
    if conf[group].auth_type == 'noauth':
        # neutron-lib's convention. The token is what Placement's own noauth2
        # strategy takes for an administrator.
        auth = token_endpoint.Token(conf[group].auth_section, 'admin')
    else:
        auth = loading.load_auth_from_conf_options(conf, group)
    session = loading.load_session_from_conf_options(conf, group, auth=auth)
    adapter: Any
    for adapter in set(session.session.adapters.values()):
        adapter.get_connection_with_tls_context = functools.partial(
            _find_pool, adapter.get_connection_with_tls_context
        )
    return session


def _find_cause(error: BaseException) -> object:
    """Return the plain cause under the libraries' layers of wrapping."""
    while not isinstance(error, TimeoutError | ks_exc.ConnectTimeout):
        if isinstance(error, ks_exc.HttpError):
            return f'Keystone answered {error.http_status}'
        if isinstance(error, ConnectionRefusedError):
            return 'connection refused'
        if not (inner := error.__cause__ or error.__context__):
            return getattr(error, 'strerror', None) or error
        error = inner
    return TimeoutError('timeout, no answer within request_timeout')


def _seconds_left() -> float:
    if (left := _DEADLINE.get() - time.monotonic()) <= 0:
        raise TimeoutError
    return left


class _DeadlineReader(io.RawIOBase):
    def __init__(self, sock: Any, raw: Any) -> None:
        self._socket, self._raw = sock, raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        self._socket.settimeout(_seconds_left())
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _DeadlineResponse(http.client.HTTPResponse):
    def __init__(self, sock: Any, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_DeadlineReader(sock, self.fp.detach()))


class _DeadlineConnection:
    """A mixin that applies the deadline to urllib3's connection classes.

    urllib3 reads ``timeout`` to connect and to send. ``response_class`` covers
    the reads.
    """

    response_class = _DeadlineResponse
    timeout = property(lambda self: _seconds_left(), lambda self, value: None)


def _find_pool(find: Any, *args: Any, **options: Any) -> Any:
    """Return the pool from ``find``, set to use ``_DeadlineConnection``."""
    pool = find(*args, **options)
    usual = type(pool).ConnectionCls
    if pool.ConnectionCls is usual:
        bases = _DeadlineConnection, usual
        pool.ConnectionCls = type(usual.__name__, bases, {})
    return pool
