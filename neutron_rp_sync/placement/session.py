"""One authenticated session per process, from Neutron's [placement] group."""

import contextlib
import os
import threading
from typing import Any

from keystoneauth1 import exceptions as ks_exc
from keystoneauth1 import loading, token_endpoint
from keystoneauth1 import session as ks_session
from oslo_config import cfg

from neutron_rp_sync.model import problems

_GROUP = 'placement'


class Sessions:
    """Makes the session on first use, and again after a fork."""

    def __init__(self, conf: cfg.ConfigOpts, timeout: int) -> None:
        self.timeout = timeout
        self._conf = conf
        self._lock = threading.Lock()
        self._by_pid: dict[int, ks_session.Session] = {}

    def get(self) -> ks_session.Session:
        with self._lock:
            if os.getpid() not in self._by_pid:
                self._by_pid = {os.getpid(): self._load()}
            return self._by_pid[os.getpid()]

    def find_endpoint(self) -> str:
        """Search the catalogue, which may take a new token from Keystone."""
        options = self._conf[_GROUP]
        with contextlib.suppress(ks_exc.CatalogException):
            if endpoint := self.get().get_endpoint(
                service_type='placement',
                region_name=options.region_name,
                interface=options.endpoint_type,
            ):
                return endpoint
        where = f'the {options.endpoint_type} endpoint'
        if options.region_name:
            where += f' of region {options.region_name}'
        raise problems.PlacementDown(
            problems.placement_unreachable(
                where, "it is not in Keystone's catalogue"
            )
        )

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
        return loading.load_session_from_conf_options(
            self._conf,
            _GROUP,
            auth=auth,
            timeout=self.timeout,
            additional_headers={'Accept': 'application/json'},
        )
