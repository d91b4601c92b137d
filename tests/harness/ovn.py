"""OVN's databases, ovn-northd and ovn-controller, in a scratch folder."""

import contextlib
import ipaddress
import itertools
import json
import signal
import socket
import time
from urllib import parse

from neutron_rp_sync.sandbox.processes import LOOPBACK, free_port
from tests.harness import switches
from tests.harness.cloud import SYNCS, eventually

PROGRAMS = ('ovsdb-server', 'ovn-northd')
CONTROLLER = 'OVN Controller agent'
GATEWAY = 'OVN Controller Gateway agent'
MAPPINGS = 'physnet0:br-a,physnet1:br-b'

_SCHEMAS = '/usr/share/ovn'
# Far ahead of Neutron's pings, so that a chassis stays alive with no answer.
_ALWAYS_ANSWERED = 10**9
# The rest of a real other_config, so that a row has a real size.
_ALWAYS_SENT = {
    'ct-no-masked-label': 'true',
    'datapath-type': 'system',
    'iface-types': 'afxdp,afxdp-nonpmd,bareudp,erspan,geneve,gre,gtpu,'
    'internal,ip6erspan,ip6gre,lisp,patch,stt,system,tap,vxlan',
    'is-interconn': 'false',
    'mac-binding-timestamp': 'true',
    'ovn-chassis-mac-mappings': '',
    'ovn-ct-lb-related': 'true',
    'ovn-enable-lflow-cache': 'true',
    'ovn-limit-lflow-cache': '',
    'ovn-memlimit-lflow-cache-kb': '',
    'ovn-monitor-all': 'false',
    'ovn-trim-limit-lflow-cache': '',
    'ovn-trim-timeout-ms': '',
    'ovn-trim-wmark-perc-lflow-cache': '',
    'port-up-notif': 'true',
}

RATE = 'resource_provider_packet_processing_without_direction'


def provider(bridge=None, hypervisor='cmp1'):
    return ':'.join(filter(None, (hypervisor, CONTROLLER, bridge)))


def cms_options(hypervisor='cmp1', **bridges):
    """Write the option. ``a=10`` gives br-a 10 kbit/s in each direction."""
    amounts = ';'.join(f'br-{k}:{v}:{v}' for k, v in bridges.items())
    places = ';'.join(f'br-{k}:{hypervisor}' for k in bridges)
    return (
        f'resource_provider_bandwidths={amounts},'
        f'resource_provider_hypervisors={places}'
    )


class Refused(Exception):
    pass


@contextlib.contextmanager
def _sent(path, database, *operations):
    request = {'id': 0, 'method': 'transact', 'params': [database]}
    request['params'].extend(operations)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(20)
        connection.connect(str(path))
        connection.sendall(json.dumps(request).encode())
        yield connection


def _transact(path, database, *operations):
    with _sent(path, database, *operations) as connection:
        received = b''
        while chunk := connection.recv(1 << 20):
            received += chunk
            with contextlib.suppress(ValueError):
                reply = json.loads(received)
                results = reply.get('result')
                if not results or any('error' in (r or {}) for r in results):
                    break
                return results
    raise Refused(received)


def _named(operation, table, name, **rest):
    where = [['name', '==', name]]
    return {'op': operation, 'table': table, 'where': where, **rest}


def _other_config(options, mappings):
    values = {
        **_ALWAYS_SENT,
        'ovn-cms-options': options,
        'ovn-bridge-mappings': mappings,
    }
    return ['map', [[k, v] for k, v in values.items() if v is not None]]


class Ovn:
    """One server for each database, on unix sockets."""

    def __init__(self, daemons):
        self.daemons = daemons
        self._addresses = itertools.count(
            int(ipaddress.ip_address('127.1.0.1'))
        )
        self.north = daemons.database('nb', f'{_SCHEMAS}/ovn-nb.ovsschema')
        self.south = self._create_southbound()
        daemons.run('ovn-nbctl', f'--db={self.north}', 'init')
        self.start_northd()
        select = {'op': 'select', 'table': 'SB_Global', 'where': []}
        daemons.processes.wait_until(
            'northd', lambda: self.transact(select)[0]['rows']
        )

    def start_northd(self):
        self.daemons.start(
            'northd',
            'ovn-northd',
            f'--ovnnb-db={self.north}',
            f'--ovnsb-db={self.south}',
        )

    def _create_southbound(self):
        return self.daemons.database('sb', f'{_SCHEMAS}/ovn-sb.ovsschema')

    def connection_options(self):
        return {
            'ovn_nb_connection': self.north,
            'ovn_sb_connection': self.south,
        }

    def neutron(self, drivers='ovn,sriovnicswitch', **groups):
        """Give the options that put a test's Neutron on this OVN."""
        own = {
            'ovn': self.connection_options(),
            'ml2': {
                'mechanism_drivers': drivers,
                'type_drivers': 'local,vlan,geneve',
            },
            'ml2_type_geneve': {'max_header_size': 38, 'vni_ranges': '1:99'},
        }
        return {
            name: {**own.get(name, {}), **groups.get(name, {})}
            for name in {**own, **groups}
        }

    def transact(self, *operations):
        path = self.south.removeprefix('unix:')
        return _transact(path, 'OVN_Southbound', *operations)

    def add(self, name, options, host='cmp1', mappings=MAPPINGS):
        """Write the rows that ovn-controller writes when it starts."""
        address = str(ipaddress.ip_address(next(self._addresses)))
        rows = {
            'Encap': {'type': 'geneve', 'ip': address, 'chassis_name': name},
            'Chassis': {
                'name': name,
                'hostname': host,
                'encaps': ['named-uuid', 'Encap'],
                'other_config': _other_config(options, mappings),
            },
            'Chassis_Private': {
                'name': name,
                'chassis': ['named-uuid', 'Chassis'],
                'nb_cfg': _ALWAYS_ANSWERED,
                'nb_cfg_timestamp': int(time.time() * 1000),
            },
        }
        self.transact(
            *(
                {'op': 'insert', 'table': k, 'uuid-name': k, 'row': row}
                for k, row in rows.items()
            )
        )

    def set(self, name, options, mappings=MAPPINGS):
        row = {'other_config': _other_config(options, mappings)}
        (result,) = self.transact(_named('update', 'Chassis', name, row=row))
        assert result == {'count': 1}

    def remove(self, name):
        """Delete the rows, as a graceful stop of ovn-controller does."""
        self.transact(
            _named('delete', 'Chassis', name),
            _named('delete', 'Chassis_Private', name),
        )

    def claim_ports(self):
        """Bring each port up on its chassis, as ovn-controller would."""
        select = {'op': 'select', 'table': 'Port_Binding', 'where': []}
        for row in self.transact(select)[0]['rows']:
            wanted = row['requested_chassis']
            if wanted[0] == 'uuid' and row['chassis'] != wanted:
                where = [['_uuid', '==', row['_uuid']]]
                update = {
                    'op': 'update',
                    'row': {'chassis': wanted, 'up': True},
                }
                self.transact(select | update | {'where': where})

    def forget_agent(self, name):
        """Have each API worker drop an agent, by ML2/OVN's own signal."""
        for change in (
            ['external_ids', 'insert', ['map', [['delete_agent', name]]]],
            ['external_ids', 'delete', ['set', ['delete_agent']]],
        ):
            mutate = {'op': 'mutate', 'table': 'SB_Global', 'where': []}
            self.transact({**mutate, 'mutations': [change]})
            time.sleep(0.5)

    def clear(self):
        self.transact(
            {'op': 'delete', 'table': 'Chassis', 'where': []},
            {'op': 'delete', 'table': 'Chassis_Private', 'where': []},
        )

    def names(self):
        select = {'op': 'select', 'table': 'Chassis', 'where': []}
        return {row['name'] for row in self.transact(select)[0]['rows']}

    def set_responsive(self, name, responsive):
        """Make a chassis look crashed long ago, with its rows left; or not."""
        row = {
            'nb_cfg': _ALWAYS_ANSWERED if responsive else -2,
            'nb_cfg_timestamp': int(time.time() * 1000) if responsive else 1,
        }
        self.transact(_named('update', 'Chassis_Private', name, row=row))

    @contextlib.contextmanager
    def frozen(self, server='sb'):
        """Have a server accept connections, and answer nothing."""
        process = self.daemons.processes.running[server]
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def stopped(self):
        folder = self.daemons.folder
        self.daemons.processes.kill('sb')
        (folder / 'sb.sock').unlink()
        try:
            yield
        finally:
            self.daemons.start(
                'sb',
                'ovsdb-server',
                folder / 'sb.db',
                f'--remote=p{self.south}',
            )
            self.daemons.processes.wait_until(
                'sb', (folder / 'sb.sock').exists
            )


class Cluster(Ovn):
    """The southbound database on three Raft members. Neutron uses TLS."""

    members = ('sb0', 'sb1', 'sb2')

    def _create_southbound(self):
        folder = self.daemons.folder
        self.key, self.certificate = self.make_certificate('ovn')
        self.ports = {member: free_port() for member in self.members}
        self.unreachable = set()
        first = f'tcp:{LOOPBACK}:{free_port()}'
        for member in self.members:
            path = folder / f'{member}.db'
            if member == self.members[0]:
                schema = f'{_SCHEMAS}/ovn-sb.ovsschema'
                arguments = ('create-cluster', path, schema, first)
            else:
                own = f'tcp:{LOOPBACK}:{free_port()}'
                arguments = (
                    'join-cluster',
                    path,
                    'OVN_Southbound',
                    own,
                    first,
                )
            self.daemons.run('ovsdb-tool', *arguments)
            self.start(member)
        return ','.join(f'unix:{self._socket(name)}' for name in self.members)

    def make_certificate(self, name):
        path = self.daemons.folder / name
        key, certificate = path.with_suffix('.key'), path.with_suffix('.pem')
        self.daemons.run(
            *('openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes'),
            *('-subj', f'/CN={name}', '-days', '2'),
            *('-keyout', key, '-out', certificate),
        )
        return key, certificate

    def _socket(self, member):
        return self.daemons.folder / f'{member}.sock'

    def address(self, member):
        return f'ssl:{LOOPBACK}:{self.ports[member]}'

    def connection_options(self):
        return {
            'ovn_nb_connection': self.north,
            'ovn_sb_connection': ','.join(map(self.address, self.members)),
            'ovn_sb_private_key': self.key,
            'ovn_sb_certificate': self.certificate,
            'ovn_sb_ca_cert': self.certificate,
        }

    def start(self, member):
        folder = self.daemons.folder
        self.daemons.start(
            member,
            'ovsdb-server',
            folder / f'{member}.db',
            f'--remote=punix:{self._socket(member)}',
            f'--remote=pssl:{self.ports[member]}:{LOOPBACK}',
            f'--unixctl={folder}/{member}.ctl',
            f'--private-key={self.key}',
            f'--certificate={self.certificate}',
            f'--ca-cert={self.certificate}',
        )
        self._wait_until_joined(member)

    def kill(self, member):
        self.unreachable.add(member)
        self.daemons.processes.kill(member)

    def cut_off(self, member):
        """Stop its Raft traffic. It goes on answering its clients."""
        self.unreachable.add(member)
        self._failure_test(member, 'stop-raft-rpc')

    def write_in_flight(self, member):
        """Send it a write, and do not wait for the commit."""
        ping = {'op': 'mutate', 'table': 'SB_Global', 'where': []}
        ping['mutations'] = [['nb_cfg', '+=', 1]]
        return _sent(self._socket(member), 'OVN_Southbound', ping)

    def rejoin(self, member):
        self._failure_test(member, 'clear')
        self._wait_until_joined(member)

    def _failure_test(self, member, name):
        control = self.daemons.folder / f'{member}.ctl'
        self.daemons.run(
            'ovs-appctl', '-t', control, 'cluster/failure-test', name
        )

    def _wait_until_joined(self, member):
        self.daemons.processes.wait_until(
            member, lambda: self.state(member).get('connected')
        )
        self.unreachable.discard(member)

    def state(self, member):
        path = self._socket(member)
        columns = ['connected', 'leader', 'index']
        select = _named(
            'select', 'Database', 'OVN_Southbound', columns=columns
        )
        with contextlib.suppress(OSError, Refused, IndexError):
            return _transact(path, '_Server', select)[0]['rows'][0]
        return {}

    def leader(self):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            for member in set(self.members) - self.unreachable:
                if self.state(member).get('leader'):
                    return member
            time.sleep(0.05)
        raise Refused('the cluster has no leader')

    def transact(self, *operations):
        # An election fails what is in flight.
        for tries_left in reversed(range(5)):
            path = self._socket(self.leader())
            try:
                return _transact(path, 'OVN_Southbound', *operations)
            except (OSError, Refused):
                if not tries_left:
                    raise
                time.sleep(1)


class Controller:
    """A real ovn-controller, on a switch of its own."""

    def __init__(self, daemons, south, name, host):
        self.switch = daemons
        self._database, self._south = daemons.switch(), south
        # What ovs-vsctl needs, to be run with no option.
        self.environment = daemons.env
        self.set(
            **{
                'system-id': name,
                'hostname': host,
                'ovn-remote': south,
                'ovn-encap-type': 'geneve',
                'ovn-encap-ip': LOOPBACK,
                'ovn-bridge-mappings': 'physnet0:br-a',
            }
        )

    def set(self, **external_ids):
        self.switch.run(
            *('ovs-vsctl', 'set', 'Open_vSwitch', '.'),
            *(f'external_ids:{k}={v}' for k, v in external_ids.items()),
        )

    def read_min_rate(self, port):
        """Read the bit/s that it is to guarantee to a port that it has."""
        rate = self.switch.run(
            *('ovn-sbctl', f'--db={self._south}', '--if-exists', 'get'),
            *('Port_Binding', port, 'options:qos_min_rate'),
        )
        return int(rate.strip('"\n') or 0)

    def start(self):
        self.switch.start(
            'controller', 'ovn-controller', '--pidfile', self._database
        )

    def stop(self):
        """Stop it as its service does, which deletes its chassis."""
        self.switch.run('ovn-appctl', '-t', 'ovn-controller', 'exit')
        self.switch.processes.running['controller'].wait(60)
        self.switch.processes.kill('controller')


@contextlib.contextmanager
def running(kind=Ovn):
    with switches.daemons() as daemons:
        yield kind(daemons)


@contextlib.contextmanager
def controller(ovn, name, host):
    with switches.daemons() as daemons:
        yield Controller(daemons, ovn.south, name, host)


def path(name):
    return f'{SYNCS}/{parse.quote(name, safe="")}'


def sync(cloud, name):
    reply = cloud.neutron.request('GET', path(name))
    return reply.json()['agent_resource_sync'] if reply.ok else {}


def wait_for(cloud, name, seconds=60, **fields):
    """Wait until a chassis' sync has these fields, and return it."""
    deadline = time.monotonic() + seconds
    while True:
        found = sync(cloud, name)
        if found and fields.items() <= found.items():
            return found
        assert time.monotonic() < deadline, (name, fields, found)
        time.sleep(0.2)


def after(cloud, name, change):
    """Make a change to a chassis, and return its sync once that has run."""
    before = sync(cloud, name).get('requested_revision', 0)
    change()
    stored = (
        'SELECT 1 FROM rp_sync_chassis_syncs '
        'WHERE agent_id = :name AND finished_revision > :before'
    )
    eventually(lambda: cloud.sql(stored, name=name, before=before), what=name)
    cloud.settle()
    return sync(cloud, name)
