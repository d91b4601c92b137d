"""Send one request to Nova, with Neutron's own [nova] options."""

import functools
from typing import Any

from keystoneauth1 import adapter, exceptions, loading
from oslo_config import cfg

_GROUP = 'nova'
# The first in which a migration shows its UUID.
_HEADERS = {'OpenStack-API-Version': 'compute 2.59'}


class NovaError(Exception):
    """One request failed. The text is a sentence for the operator."""


class NovaDown(NovaError):
    """The next request would fail too."""


class NovaNotFound(NovaError):
    pass


class Nova:
    def __init__(self, conf: cfg.ConfigOpts, timeout: int) -> None:
        self._conf = conf
        self._timeout = timeout

    # On first use, so that each worker process has connections of its own.
    @functools.cached_property
    def _adapter(self) -> adapter.Adapter:
        session = loading.load_session_from_conf_options(
            self._conf,
            _GROUP,
            auth=loading.load_auth_from_conf_options(self._conf, _GROUP),
            timeout=self._timeout,
        )
        return adapter.Adapter(
            session,
            service_type='compute',
            version='2.1',
            interface=self._conf[_GROUP].endpoint_type,
            region_name=self._conf[_GROUP].region_name,
        )

    def get(self, path: str, request_id: str | None, **query: str) -> Any:
        try:
            reply = self._adapter.get(
                path,
                params=query,
                headers=dict(_HEADERS),
                global_request_id=request_id,
                raise_exc=False,
            )
        except exceptions.AuthPluginException as error:
            raise NovaDown(
                f"Neutron's [nova] options cannot be used: {error}"
            ) from error
        except exceptions.CatalogException as error:
            raise NovaDown(f'Nova cannot be found: {error}.') from error
        except exceptions.HttpError as error:
            raise NovaDown(
                f'Keystone answered {error.http_status} for the user in '
                "Neutron's [nova] options."
            ) from error
        except exceptions.ClientException as error:
            raise NovaDown(f'Nova cannot be asked: {error}') from error
        status = reply.status_code
        if status in (401, 403):
            raise NovaDown(
                f"Nova answered {status}. The user in Neutron's [nova] "
                'options needs the admin role.'
            )
        if not reply.ok:
            kind = {404: NovaNotFound, 500: NovaError}.get(status, NovaDown)
            raise kind(f'Nova answered {status} to GET {path}.')
        return reply.json()
