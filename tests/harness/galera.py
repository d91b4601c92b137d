"""The full form on three Galera nodes, with Neutron's servers on each."""

import itertools
import os
import re
import shutil

import sqlalchemy as sa

from neutron_rp_sync.sandbox.processes import LOOPBACK, free_port
from tests.harness import backends, full

PROGRAMS = (*full.PROGRAMS, 'rsync', 'wsrep_sst_rsync')
_PROVIDER = '/usr/lib/galera/libgalera_smm.so'
_NODE_OF = {
    'neutron-api': 0,
    'neutron-rpc-0': 1,
    'neutron-rpc-1': 2,
    'neutron-periodic': 0,
}


class Node(backends.MariaDB):
    def __init__(self, running, number, group_ports):
        super().__init__(running, f'galera-{number}')
        self._is_founder = number == 0
        self._earlier_conflicts = 0
        own = f'{LOOPBACK}:{group_ports[number]}'
        members = ','.join(f'{LOOPBACK}:{port}' for port in group_ports)
        # Without a port, it would take the one after the group's, free or not.
        transfers = f'{LOOPBACK}:{free_port()}'
        # Each of a node's three listeners would take every address.
        provider_options = (
            f'gmcast.listen_addr=tcp://{own}',
            f'ist.recv_addr={transfers}',
            f'ist.recv_bind={transfers}',
        )
        self._cluster_options = [
            f'--wsrep-provider={_PROVIDER}',
            f'--wsrep-provider-options={";".join(provider_options)}',
            f'--wsrep-cluster-address=gcomm://{members}',
            f'--wsrep-node-address={own}',
            f'--wsrep-node-name={self.name}',
            f'--wsrep-sst-receive-address={LOOPBACK}:{free_port()}',
            '--wsrep-on',
            '--binlog-format=ROW',
            '--innodb-autoinc-lock-mode=2',
        ]
        if os.geteuid() == 0:
            # Run by root, rsync would write a node's state as "nobody".
            self._options[-1] = '--user=mysql'

    def engine(self, database, user='root'):
        """A test reads all that is committed. Neutron's reads may lag."""
        causal = {'init_command': 'SET wsrep_sync_wait = 1'}
        url = self.url(database, user)
        return sa.create_engine(
            url,
            pool_pre_ping=True,
            # A node that is joining would refuse that rollback, loudly.
            pool_reset_on_return=None,
            connect_args=causal,
        )

    def start(self):
        if self._is_founder:
            self._is_founder = False
            position = ['--wsrep-new-cluster']
        else:
            position = self._recover()
        super().start(*self._cluster_options, *position)

    def _answers(self):
        try:
            return self.status('local_state_comment') == 'Synced'
        except sa.exc.OperationalError:
            return False  # It is not up, or is still joining.

    def _recover(self):
        """Find where a crash left it, as its service does."""
        if not self.data.exists():
            self.data.mkdir()
            if os.geteuid() == 0:
                shutil.chown(self.data, 'mysql')
            return []
        log = self.data / 'recovery.err'
        log.unlink(missing_ok=True)
        backends.run(
            backends.program('mariadbd'),
            *self._options,
            *self._cluster_options,
            '--skip-networking',
            '--wsrep-recover',
            f'--log-error={log}',
        )
        position = re.search(r'Recovered position: (\S+)', log.read_text())
        return [f'--wsrep-start-position={position[1]}']

    def kill(self):
        self._earlier_conflicts = self.count_conflicts()
        super().kill()

    def status(self, name):
        with self.root.connect() as connection:
            query = f"SHOW STATUS LIKE 'wsrep_{name}'"
            return connection.exec_driver_sql(query).one()[1]

    def count_conflicts(self):
        """Count its transactions that have lost to another node's."""
        return self._earlier_conflicts + sum(
            int(self.status(name))
            for name in ('local_cert_failures', 'local_bf_aborts')
        )


class OnGalera(full.Full):
    """Keystone and Placement use the first node."""

    def __init__(self, folder, rpc_servers=2):
        folder.chmod(0o711)  # For the user "mysql".
        super().__init__(folder, rpc_servers)

    def make_mariadb(self):
        ports = [free_port() for _ in range(3)]
        self.nodes = [Node(self.processes, n, ports) for n in range(3)]
        return self.nodes[0]

    def mariadb_of(self, name):
        return self.nodes[_NODE_OF[name]]

    def start_backends(self):
        super().start_backends()
        for node in self.nodes[1:]:
            node.start()

    def count_conflicts(self):
        return sum(node.count_conflicts() for node in self.nodes)


def find_failures_on_conflicts(log):
    """List the errors in Neutron's log that a conflict has caused.

    Galera reports a conflict as a deadlock, error 1213. One that was retried
    is logged at DEBUG or not at all; one that reached a caller is an ERROR.
    """
    lines = re.finditer(r'^(.*) (?:ERROR|CRITICAL) .*\(1213, .*$', log, re.M)
    # The lines of one traceback have the same time and process.
    records = itertools.groupby(lines, key=lambda line: line[1])
    return [next(record)[0] for _, record in records]
