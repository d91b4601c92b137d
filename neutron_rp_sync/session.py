"""One authenticated session per process, from Neutron's [placement] group."""

import os
import threading
from typing import Any
from urllib import parse

import requests
from keystoneauth1 import loading, token_endpoint
from keystoneauth1 import session as ks_session
from neutron_lib.placement import client as lib_client
from oslo_config import cfg

from neutron_rp_sync.conf import Settings

_GROUP = 'placement'
# For the API's own reads, and ML2/OVN's, beside those of the workers.
_SPARE_CONNECTIONS = 10


class _Connections(requests.Session):
    """Reads the proxy variables once for each server, not for each request.

    Scanning the environment took 8% of the processor time of a first sync.
    """

    def __init__(self) -> None:
        super().__init__()
        self._merged: dict[str, Any] = {}

    def merge_environment_settings(self, url: Any, *given: Any) -> Any:
        key = repr((parse.urlsplit(url)[:2], given))
        if key not in self._merged:
            self._merged[key] = super().merge_environment_settings(url, *given)
        return self._merged[key]


class Sessions:
    """Makes the session on first use, and again after a fork."""

    def __init__(self, conf: cfg.ConfigOpts, settings: Settings) -> None:
        self.timeout = settings.request_timeout
        self.endpoint_filter = {
            'service_type': 'placement',
            'region_name': conf[_GROUP].region_name,
            'interface': conf[_GROUP].endpoint_type,
        }
        self._conf = conf
        self._connections = settings.workers + _SPARE_CONNECTIONS
        self._lock = threading.Lock()
        self._by_pid: dict[int, ks_session.Session] = {}
        self._endpoint: tuple[object, str | None] = (None, None)

    def get(self) -> ks_session.Session:
        with self._lock:
            if os.getpid() not in self._by_pid:
                self._by_pid = {os.getpid(): self._load()}
            return self._by_pid[os.getpid()]

    def endpoint(self) -> str | None:
        """Search the catalogue, which comes with a token, once per token."""
        session = self.get()
        token = session.get_auth_headers()
        found_with, url = self._endpoint
        if url is None or token != found_with:
            url = session.get_endpoint(**self.endpoint_filter)
            self._endpoint = token, url
        return url

    def _load(self) -> ks_session.Session:
        auth: Any
        if self._conf[_GROUP].auth_type == 'noauth':
            # neutron-lib's convention. The token is what Placement's own
            # noauth2 strategy takes for an administrator.
            auth = token_endpoint.Token(
                self._conf[_GROUP].auth_section, 'admin'
            )
        else:
            auth = loading.load_auth_from_conf_options(self._conf, _GROUP)
        pool = _Connections()
        adapter = ks_session.TCPKeepAliveAdapter(
            pool_maxsize=self._connections
        )
        for scheme in ('http://', 'https://'):
            pool.mount(scheme, adapter)
        return loading.load_session_from_conf_options(
            self._conf,
            _GROUP,
            auth=auth,
            session=pool,
            timeout=self.timeout,
            additional_headers={'Accept': 'application/json'},
        )


class LibraryClient(lib_client.PlacementAPIClient):
    """neutron-lib's client on our session, and so with our timeout."""

    def __init__(self, conf: cfg.ConfigOpts, sessions: Sessions) -> None:
        super().__init__(conf)
        self._sessions = sessions

    def _create_client(self) -> ks_session.Session:
        return self._sessions.get()
