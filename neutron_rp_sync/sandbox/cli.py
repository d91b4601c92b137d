"""The ``neutron-rp-sync-sandbox`` command."""

import argparse
import importlib.util
import pathlib
import shlex
import signal
import sys
import tempfile
import time

import requests

from neutron_rp_sync.sandbox import demo, fleet, processes
from neutron_rp_sync.sandbox.plane import EmbeddedPlane

# In seconds. Shorter than the defaults, so that a user sees results soon.
_HEARTBEAT_INTERVAL = 10
_AUDIT_INTERVAL = 20
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _write_openrc(plane: EmbeddedPlane) -> pathlib.Path:
    scripts = pathlib.Path(processes.script('openstack')).parent
    lines = [
        '# Forget any real cloud first.',
        r"unset OS_CLOUD $(env | sed -n 's/^\(OS_[A-Za-z0-9_]*\)=.*/\1/p')",
        *(
            f'export {name}={shlex.quote(value)}'
            for name, value in plane.client_environment().items()
        ),
        f'export PATH={shlex.quote(str(scripts))}:"$PATH"',
        f'export no_proxy={processes.LOOPBACK}"${{no_proxy:+,$no_proxy}}"',
    ]
    path = plane.folder / 'openrc'
    path.write_text('\n'.join(lines) + '\n')
    return path


def _up(plane: EmbeddedPlane) -> None:
    fleet.populate(plane)
    openrc = shlex.quote(str(_write_openrc(plane)))
    print(
        f'Neutron is at {plane.neutron.url}, Placement at '
        f'{plane.placement.url} (token: admin).\n'
        f'Logs are in {plane.folder}. In another shell:\n\n'
        f'    . {openrc}\n'
        '    openstack network agent sync status\n'
        '    openstack network agent capacity fit web\n'
        '    openstack resource provider list\n\n'
        'The ports web, backup and db have guarantees; a server uses db.\n'
        'Ctrl-C stops the sandbox and deletes its data.',
        flush=True,
    )
    while True:
        time.sleep(_HEARTBEAT_INTERVAL)
        fleet.beat(plane)


def main() -> int:
    parser = argparse.ArgumentParser(
        description='Run a real Neutron and a real Placement on loopback '
        'ports, with simulated agents.'
    )
    commands = parser.add_subparsers(required=True, dest='command')
    commands.add_parser('up', help='run until Ctrl-C')
    commands.add_parser('demo', help='tell a short story, then exit')
    command = parser.parse_args().command
    for package in ('neutron', 'placement', 'openstackclient'):
        if not importlib.util.find_spec(package):
            parser.exit(
                1,
                f'The sandbox needs {package}. Install this project with its '
                '"sandbox" extra.\n',
            )

    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix='rp-sync-') as folder:
        plane = EmbeddedPlane(pathlib.Path(folder))
        try:
            print('Starting Neutron and Placement...', flush=True)
            usual = {'rp_sync': {'audit_interval': _AUDIT_INTERVAL}}
            plane.start(demo.OPTIONS if command == 'demo' else usual)
            {'up': _up, 'demo': demo.tell}[command](plane)
        except KeyboardInterrupt:
            return 0 if command == 'up' else 130
        except (processes.SandboxError, requests.RequestException) as error:
            print(error, file=sys.stderr)
            return 1
        finally:
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            plane.stop()
    return 0
