"""Open vSwitch on unix sockets, with no change to the host."""

import contextlib
import pathlib
import re
import sys
import tempfile

from neutron_rp_sync.sandbox import config, processes
from tests.harness import backends


class Daemons:
    def __init__(self, folder):
        self.folder = folder
        self.processes = processes.Processes(folder)
        self.env = {
            f'{product}_{kind}DIR': str(folder)
            for product in ('OVS', 'OVN')
            for kind in ('RUN', 'LOG', 'DB', 'SYSCONF')
        }

    def run(self, name, *arguments):
        return backends.run(backends.program(name), *arguments, env=self.env)

    def start(self, name, program, *arguments):
        self.processes.start(
            name, [backends.program(program), *arguments], self.env
        )

    def database(self, name, schema):
        path, socket = self.folder / f'{name}.db', self.folder / f'{name}.sock'
        self.run('ovsdb-tool', 'create', path, schema)
        self.start(name, 'ovsdb-server', path, f'--remote=punix:{socket}')
        self.processes.wait_until(name, socket.exists)
        return f'unix:{socket}'

    def switch(self):
        """Start a switch with the bridge br-a, on a dummy datapath."""
        connection = self.database(
            'db', '/usr/share/openvswitch/vswitch.ovsschema'
        )
        self.run('ovs-vsctl', '--no-wait', 'init')
        self.start(
            'vswitchd',
            'ovs-vswitchd',
            '--enable-dummy=override',
            '--disable-system',
            '--disable-system-route',
        )
        self.run('ovs-vsctl', '--timeout=60', 'add-br', 'br-a')
        return connection

    def plug(self, port):
        """Plug a port of Neutron's into br-int, as Nova does."""
        name = f'tap{port["id"][:11]}'
        self.run(
            *('ovs-vsctl', '--timeout=60', '--may-exist', 'add-br', 'br-int'),
            *(
                '--',
                'add-port',
                'br-int',
                name,
                '--',
                'set',
                'Interface',
                name,
            ),
            'type=dummy',
            f'external_ids:iface-id={port["id"]}',
            f'external_ids:attached-mac="{port["mac_address"]}"',
        )

    def list_min_rates(self):
        """List what the switch's queues guarantee, in bit/s."""
        queues = self.run('ovs-vsctl', '--bare', 'list', 'Queue')
        return [int(rate) for rate in re.findall(r'min-rate=(\d+)', queues)]


@contextlib.contextmanager
def daemons():
    with tempfile.TemporaryDirectory(prefix='rp-sync-') as folder:
        running = Daemons(pathlib.Path(folder))
        try:
            yield running
        finally:
            running.processes.kill_all()


@contextlib.contextmanager
def ovs_agent(transport_url, agent_ini):
    """Run a real neutron-openvswitch-agent, on a dummy datapath."""
    with daemons() as ovs:
        connection = ovs.switch()
        local = config.write(
            ovs.folder / 'local.conf',
            {
                'DEFAULT': {
                    'transport_url': transport_url,
                    'state_path': ovs.folder,
                },
                'oslo_concurrency': {'lock_path': ovs.folder},
                'agent': {'root_helper': 'env', 'report_interval': 5},
                'securitygroup': {'firewall_driver': 'noop'},
                'ovs': {
                    'ovsdb_connection': connection,
                    'of_listen_address': processes.LOOPBACK,
                    'of_listen_port': processes.free_port(),
                },
            },
        )
        search = f'{pathlib.Path(sys.executable).parent}:/usr/bin:/usr/sbin'
        ovs.processes.start(
            'agent',
            [
                processes.script('neutron-openvswitch-agent'),
                f'--config-file={agent_ini}',
                f'--config-file={local}',
            ],
            {**ovs.env, 'PATH': search},
        )
        yield ovs
