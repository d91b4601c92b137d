"""Control planes (a Neutron and a Placement) for the sandbox and tests."""

import abc
import json
import pathlib
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import requests

from neutron_rp_sync.sandbox import config, processes, serve
from neutron_rp_sync.sandbox.processes import LOOPBACK


class Service:
    """An HTTP client for one service, with an administrator's rights."""

    def __init__(self, port: int, headers: Mapping[str, str]) -> None:
        self.port = port
        self.url = f'http://{LOOPBACK}:{port}'
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.headers.update({'Accept': 'application/json', **headers})

    def request(
        self, method: str, path: str, **options: Any
    ) -> requests.Response:
        return self.http.request(
            method, self.url + path, timeout=120, **options
        )

    def call(self, method: str, path: str, **options: Any) -> Any:
        reply = self.request(method, path, **options)
        if not reply.ok:
            raise processes.SandboxError(
                f'{method} {path}: {reply.status_code} {reply.text}'
            )
        return reply.json() if reply.content else None

    def answers(self) -> bool:
        try:
            return self.request('GET', '/').status_code < 500
        except requests.RequestException:
            return False


class Plane(abc.ABC):
    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.processes = processes.Processes(folder)
        self.neutron = Service(processes.free_port(), {})
        self.placement = Service(
            processes.free_port(),
            {
                'X-Auth-Token': 'admin',
                'OpenStack-API-Version': 'placement 1.37',
            },
        )

    @abc.abstractmethod
    def heartbeat(self, state: Mapping[str, Any]) -> None:
        """Send one heartbeat, and wait for Neutron's answer."""

    @abc.abstractmethod
    def client_environment(self) -> dict[str, str]:
        """Return the variables that point ``openstack`` at this plane."""

    def stop(self) -> None:
        self.processes.kill_all()

    def add_hypervisor(self, name: str) -> str:
        """Create a root provider, as nova-compute does."""
        body = {'name': name}
        return str(
            self.placement.call('POST', '/resource_providers', json=body)[
                'uuid'
            ]
        )

    def openstack(
        self, *arguments: str, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [processes.script('openstack'), *arguments],
            env=processes.environment(**self.client_environment() | variables),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )


class EmbeddedPlane(Plane):
    """Two processes on SQLite, with no Keystone and no message broker."""

    def start(self, overrides: config.Ini | None = None) -> None:
        self.start_placement()
        self.start_neutron(overrides)
        self.processes.wait_until('placement', self.placement.answers)

    def start_placement(self) -> None:
        path = config.write(
            self.folder / 'placement.conf',
            {
                'api': {'auth_strategy': 'noauth2'},
                'placement_database': {
                    'connection': f'sqlite:///{self.folder}/placement.db',
                    'sqlite_synchronous': False,
                    'sync_on_startup': True,
                },
            },
        )
        self._serve('placement', path, self.placement)

    def start_neutron(self, overrides: config.Ini | None = None) -> None:
        database = f'sqlite:///{self.folder}/neutron.db?timeout=60'
        path = config.write(
            self.folder / 'neutron.conf',
            config.neutron(self.folder),
            {
                'DEFAULT': {
                    'auth_strategy': 'noauth',
                    'transport_url': 'fake://',
                },
                'database': {
                    'connection': database,
                    'sqlite_synchronous': False,
                },
                'placement': {
                    'auth_type': 'admin_token',
                    'endpoint': self.placement.url,
                    'token': 'admin',
                },
            },
            overrides or {},
        )
        self._serve('neutron', path, self.neutron)
        self.processes.wait_until('neutron', self.neutron.answers)

    def _serve(self, name: str, path: pathlib.Path, service: Service) -> None:
        self.processes.start(
            name,
            [sys.executable, '-m', serve.__name__, name, path, service.port],
        )

    def heartbeat(self, state: Mapping[str, Any]) -> None:
        self.neutron.call('POST', serve.HEARTBEAT_PATH, data=json.dumps(state))

    def client_environment(self) -> dict[str, str]:
        # osc-placement ignores endpoint overrides, so Placement's URL goes
        # under "auth" and Neutron gets the override.
        cloud = {
            'auth_type': 'admin_token',
            # openstackclient 7 would replace a token under "auth" with "None".
            'token': 'admin',
            'auth': {'endpoint': self.placement.url},
            'network_endpoint_override': self.neutron.url,
        }
        path = self.folder / 'clouds.yaml'
        path.write_text(json.dumps({'clouds': {'sandbox': cloud}}))
        return {'OS_CLIENT_CONFIG_FILE': str(path), 'OS_CLOUD': 'sandbox'}
