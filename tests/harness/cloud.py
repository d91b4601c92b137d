"""What a test does to a control plane of either form, and reads back."""

import contextlib
import json
import pathlib
import re
import shutil
import time
import uuid
from importlib import metadata

import sqlalchemy as sa

from neutron_rp_sync.sandbox import agents
from tests.harness import logs, placement_db

EGRESS = 'NET_BW_EGR_KILOBIT_PER_SEC'
INGRESS = 'NET_BW_IGR_KILOBIT_PER_SEC'
PACKETS = 'NET_PACKET_RATE_KILOPACKET_PER_SEC'
SMART_NIC = 'CUSTOM_VNIC_TYPE_SMART_NIC'
TEN_G = 10_000_000
SYNCS = '/v2.0/agent-resource-syncs'
PROVIDERS = '/v2.0/agent-resource-providers'
EVENTS = '/v2.0/agent-resource-events'
AGENT_RP = f'cmp1:{agents.OVS}'
BR_A, BR_B = f'{AGENT_RP}:br-a', f'{AGENT_RP}:br-b'
IN_TREE = {'DEFAULT': {'service_plugins': 'qos,placement'}}
# The third request is for the trees that have no free memory.
SNAPSHOT = [
    '/resource_providers',
    '/allocation_candidates?resources=MEMORY_MB%3A1',
    f'/allocation_candidates?resources={EGRESS}%3A1',
]
AUDIT_END = re.compile(r'\] The audit (is done|did not finish|failed)')
REQUEST_TIMEOUT = 15
LEASE_TIME = 2
# The product's default, which the tests leave as it is.
WORKERS = 4

# Placement 14 is the first to let a server leave an over-reserved provider.
RESERVES_TOTAL = int(metadata.version('openstack-placement')[:2]) >= 14

DEFAULTS = {
    'DEFAULT': {'service_plugins': 'qos,rp_sync', 'pagination_max_limit': 100},
    'ml2': {
        # l2population is here as a driver that takes no part.
        'mechanism_drivers': 'openvswitch,sriovnicswitch,l2population,acme',
        'extension_drivers': 'qos',
    },
    # An audit runs only when a test makes it due.
    'rp_sync': {
        'lease_time': LEASE_TIME,
        'request_timeout': REQUEST_TIMEOUT,
        'audit_interval': 86400,
        # Or the probe's requests would fall among those of any test.
        'reserve_withdrawn': RESERVES_TOTAL,
    },
}
# For [rp_sync]: None takes an option out, and so gives the product's default.
REAL_TIMEOUTS = {'lease_time': None, 'request_timeout': None}


def merged(defaults, overrides):
    return {
        group: {**defaults.get(group, {}), **overrides.get(group, {})}
        for group in {**defaults, **overrides}
    }


def cmp1(a=TEN_G, b=TEN_G, **options):
    """Make the usual heartbeat. A bridge that is None is not reported."""
    bridges = {k: v for k, v in (('br-a', a), ('br-b', b)) if v is not None}
    state = agents.ovs('cmp1', bridges, **options)
    state['configurations']['bridge_mappings'] = {
        physnet: name
        for physnet, name in (('physnet0', 'br-a'), ('physnet1', 'br-b'))
        if name in bridges
    }
    return state


def amend(state, **options):
    """Replace options of a heartbeat, named without ``resource_provider_``."""
    configurations = dict(state['configurations'])
    for name, value in options.items():
        prefix = '' if name.endswith('mappings') else 'resource_provider_'
        configurations[prefix + name] = value
        if value is ...:
            del configurations[prefix + name]
    return {**state, 'configurations': configurations}


def recorded(name, host):
    """Make a heartbeat from what a real OVS agent sent."""
    path = pathlib.Path(__file__).parents[1] / 'data' / 'heartbeats' / name
    configurations = json.loads(path.with_suffix('.json').read_text())
    return agents.state(
        host, agents.OVS, 'neutron-openvswitch-agent', configurations
    )


def both(total):
    return {EGRESS: total, INGRESS: total}


def without(trait, tree):
    """Return a tree less a vnic trait that its agents cannot bind."""
    return {
        name: {**each, 'traits': sorted({*each['traits']} - {trait})}
        for name, each in tree.items()
    }


def codes(sync):
    return [warning['code'] for warning in sync['warnings']]


def eventually(probe, seconds=60, what=None):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f'timed out on {what or probe}'
        time.sleep(0.03)
    return result


class Cloud:
    defaults = DEFAULTS
    queues = (
        'rp_sync_agents',
        'rp_sync_chassis_syncs',
        'rp_sync_orphan_syncs',
        'rp_sync_servers',
    )

    def __init__(self, plane):
        self.plane = plane
        self.proxy = plane.proxy
        self.neutron = plane.neutron
        self.placement = plane.placement
        self.heartbeat = plane.heartbeat
        self.add_hypervisor = plane.add_hypervisor
        self._overrides = None
        self._log = logs.Tail(plane)
        self._expected_next = []
        self.forget_exceptions()
        self._install_acme_driver()

    def _install_acme_driver(self):
        folder = self.plane.folder
        shutil.copy(pathlib.Path(__file__).with_name('acme_driver.py'), folder)
        info = folder / 'acme_driver-1.0.dist-info'
        info.mkdir()
        (info / 'METADATA').write_text('Name: acme-driver\nVersion: 1.0\n')
        (info / 'entry_points.txt').write_text(
            '[neutron.ml2.mechanism_drivers]\nacme = acme_driver:AcmeDriver\n'
        )

    # Neutron's life.

    def restart(self, overrides=None):
        """Kill Neutron with SIGKILL, and start it with these options."""
        self.kill()
        overrides = overrides or {}
        self.plane.start_neutron(merged(self.defaults, overrides))
        self._overrides = overrides

    def kill(self):
        self.forget_configuration()
        self.plane.kill_neutron()

    def forget_configuration(self):
        """Have the next test start Neutron anew."""
        self._overrides = None

    def configure(self, overrides):
        if self._overrides != overrides:
            self.restart(overrides)

    def reset(self, overrides=None):
        """Leave no agent and no provider, and Neutron as a test expects it."""
        self.proxy.fault = None
        self.configure(overrides or {})
        if 'service_plugins' not in (overrides or {}).get('DEFAULT', {}):
            self.settle()
        self.wipe()

    def wipe(self):
        self.sql('DELETE FROM rp_sync_audit WHERE id > 1')
        self.postpone_audit()
        tables = [
            *(name for name in self.our_tables() if name != 'rp_sync_audit'),
            'agents',
            # A port that an earlier test left must not be a finding.
            'qos_port_policy_bindings',
            'qos_network_policy_bindings',
        ]
        with self.plane.neutron_db.begin() as connection:
            for table in tables:
                connection.exec_driver_sql(f'DELETE FROM {table}')
        self.wipe_placement()
        self.log()
        self._unchecked.read()

    def our_tables(self):
        names = sa.inspect(self.plane.neutron_db).get_table_names()
        return [name for name in names if name.startswith('rp_sync_')]

    def drop_our_tables(self):
        # Those with a foreign key go before the tables that it points to.
        tables = ', '.join(
            sorted(self.our_tables(), key=lambda n: not n.endswith('_syncs'))
        )
        self.sql(f'DROP TABLE {tables}, alembic_version_rp_sync')
        self.sql(
            'DROP INDEX IF EXISTS ix_rp_sync_binding_host ON ml2_port_bindings'
        )

    @contextlib.contextmanager
    def without_table(self, table):
        # A real periodic task may miss the table too, and log that only after
        # the next test has begun. So that test expects the error as well.
        errors = (
            f"{table}' doesn't exist",  # MariaDB
            f'no such table: {table}',  # SQLite
        )
        self.expect_exception(*errors)
        self._expected_next.extend(errors)
        self.sql(f'ALTER TABLE {table} RENAME TO hidden')
        try:
            yield
        finally:
            self.sql(f'ALTER TABLE hidden RENAME TO {table}')

    def now(self):
        return time.time()

    def postpone_audit(self):
        now = int(self.now() * 1000)
        self.sql('REPLACE INTO rp_sync_audit VALUES (1, :now)', now=now)

    def wipe_placement(self):
        with self.plane.placement_db.begin() as connection:
            for statement in (
                'DELETE FROM allocations',
                'DELETE FROM consumers',
                'DELETE FROM inventories',
                'DELETE FROM resource_provider_traits',
                'DELETE FROM resource_provider_aggregates',
            ):
                connection.exec_driver_sql(statement)
            if self.plane.form == 'full':
                connection.exec_driver_sql('SET foreign_key_checks = 0')
            connection.exec_driver_sql('DELETE FROM resource_providers')

    def sql(self, statement, **values):
        with self.plane.neutron_db.begin() as connection:
            result = connection.execute(sa.text(statement), values)
            return result.all() if result.returns_rows else None

    def log(self):
        """Return what Neutron has logged since the last call."""
        return self._log.read()

    def expect_exception(self, *words):
        """Let the plugin log tracebacks that hold any of these words."""
        self._expected.extend(words)

    def forget_exceptions(self):
        self._unchecked = logs.Tail(self.plane)
        self._expected, self._expected_next = self._expected_next, []

    def find_unexpected_exceptions(self):
        """Return those logged since the last call. They fail a test."""
        return [
            record
            for record in logs.find_exceptions(self._unchecked.read())
            if not any(words in record for words in self._expected)
        ]

    # Agents and their syncs.

    def report(self, state):
        """Send a heartbeat, and return the sync once nothing is owed."""
        self.heartbeat(state)
        self.settle()
        return self.sync(state)

    def owed(self):
        """List the agents and servers that have work owed or under way."""
        of_agents = (
            'SELECT agent_id FROM {} WHERE lease_token IS NOT NULL '
            'OR recheck OR requested_revision > finished_revision'
        )
        # A server that waits for a later attempt is owed nothing now.
        of_servers = (
            'SELECT id FROM {} WHERE lease_token IS NOT NULL '
            "OR NOT attempts AND request NOT LIKE '%binding%'"
        )
        return self.sql(
            ' UNION ALL '.join(
                (of_servers if 'servers' in table else of_agents).format(table)
                for table in self.queues
            )
        )

    def settle(self, seconds=60):
        eventually(lambda: not self.owed(), seconds, 'owed syncs')

    def until(self, probe):
        """Let the workers run until something holds."""
        return eventually(probe)

    def agent(self, state):
        query = {'host': state['host'], 'agent_type': state['agent_type']}
        (agent,) = self.neutron.call('GET', '/v2.0/agents', params=query)[
            'agents'
        ]
        return agent

    def delete_agent(self, state):
        self.neutron.call('DELETE', f'/v2.0/agents/{self.agent(state)["id"]}')

    def sync(self, state):
        query = {'host': state['host'], 'agent_type': state['agent_type']}
        found = self.neutron.call('GET', SYNCS, params=query)
        return next(iter(found['agent_resource_syncs']), None)

    def request_resync(self, state):
        path = f'{SYNCS}/{self.sync(state)["id"]}/resync'
        return self.neutron.call('PUT', path, json={})['agent_resource_sync']

    def resync(self, state):
        self.request_resync(state)
        self.settle()
        return self.sync(state)

    def plan(self, state):
        return self.neutron.call(
            'GET', f'{SYNCS}/{self.sync(state)["id"]}/plan'
        )

    def audit(self, settle=True, seconds=60, fails=False):
        """Make the audit due, and wait for it and for the work it finds."""
        log, said = logs.Tail(self.plane), []

        def has_ended():
            said.append(log.read())
            return AUDIT_END.search(''.join(said))

        self.make_audit_due()
        eventually(has_ended, seconds, 'the audit')
        self.check_audit(''.join(said), fails)
        if settle:
            self.settle(seconds)

    def make_audit_due(self):
        self.sql('UPDATE rp_sync_audit SET started_ms = started_ms - 86400000')

    def check_audit(self, log, fails):
        end = AUDIT_END.search(log)
        assert end, f'no audit has ended:\n{log[-3000:]}'
        assert (end[1] != 'is done') == fails, log[-3000:]

    def assert_audit_is_quiet(self):
        """It takes the snapshot, and finds no reason to read anything."""
        with self.proxy.recording() as requests:
            self.audit()
        # An allocation with no port is a leak, and each audit reads it.
        paths = [
            r.path
            for r in requests
            if r.is_write or '/allocations' not in r.path
        ]
        assert paths in (SNAPSHOT[:2], SNAPSHOT)

    def add_memory(self, hypervisor):
        """Give Nova's provider what it has on a host that is not full."""
        self.write(hypervisor, 'inventories', {'MEMORY_MB': {'total': 4096}})

    def report_in_tree(self, state):
        """Send a heartbeat to the in-tree plugin, and return its verdict."""
        self.sql(
            'UPDATE agents SET resources_synced = NULL '
            'WHERE host = :host AND agent_type = :agent_type',
            host=state['host'],
            agent_type=state['agent_type'],
        )
        self.heartbeat(agents.restarted(state))
        eventually(lambda: self.agent(state)['resources_synced'] is not None)
        return self.agent(state)['resources_synced']

    # Placement, read and edited directly.

    def provider(self, name):
        found = self.placement.call(
            'GET', '/resource_providers', params={'name': name}
        )['resource_providers']
        return found[0] if found else None

    def _path(self, name):
        return f'/resource_providers/{self.provider(name)["uuid"]}'

    def read(self, name, part):
        return self.placement.call('GET', f'{self._path(name)}/{part}')[part]

    def write(self, name, part, value):
        generation = self.provider(name)['generation']
        self.placement.call(
            'PUT',
            f'{self._path(name)}/{part}',
            json={part: value, 'resource_provider_generation': generation},
        )

    def add_trait(self, name, trait):
        self.placement.call('PUT', f'/traits/{trait}')
        self.write(name, 'traits', sorted({*self.read(name, 'traits'), trait}))

    def update_provider(self, name, /, **fields):
        self.placement.call(
            'PUT', self._path(name), json={'name': name, **fields}
        )

    def delete_provider(self, name):
        self.placement.call('DELETE', self._path(name))

    def totals(self, name):
        return {
            k: v['total'] for k, v in self.read(name, 'inventories').items()
        }

    def tree(self):
        """Read every provider but Nova's, by name."""
        return {
            name: {
                'uuid': provider.uuid,
                'parent': provider.parent,
                'traits': sorted(provider.traits),
                'inventories': provider.inventories,
            }
            for name, provider in self.providers().items()
            if provider.parent
        }

    def providers(self):
        return placement_db.read_providers(self.plane.placement_db)

    def capacity(self):
        """Read the totals of every provider that has any."""
        return {
            name: {k: v['total'] for k, v in provider['inventories'].items()}
            for name, provider in self.tree().items()
            if provider['inventories']
        }

    def list_open(self):
        """List the providers of which anything is not reserved."""
        return {
            name
            for name, provider in self.tree().items()
            for inventory in provider['inventories'].values()
            if inventory['reserved'] < inventory['total']
        }

    def try_allocate(self, name, amount, resource_class=EGRESS, consumer=None):
        """Return the new consumer, or None if Placement refuses."""
        consumer = str(consumer or uuid.uuid4())
        reply = self.placement.request(
            'PUT',
            f'/allocations/{consumer}',
            json=self._allocation(name, {resource_class: amount}),
        )
        return consumer if reply.ok else None

    def allocate(self, name, amount, resource_class=EGRESS):
        consumer = self.try_allocate(name, amount, resource_class)
        assert consumer
        return consumer

    def _allocation(self, name, resources, generation=None):
        held = {}
        if resources:
            held = {self.provider(name)['uuid']: {'resources': resources}}
        return {
            'allocations': held,
            'consumer_generation': generation,
            'project_id': 'project',
            'user_id': 'user',
        }

    def migrate(self, name, consumer):
        """Move an allocation to a new consumer, as a migration begins."""
        held = self.read(name, 'allocations')[consumer]
        migration = str(uuid.uuid4())
        self.placement.call(
            'POST',
            '/allocations',
            json={
                consumer: self._allocation(
                    name, {}, held['consumer_generation']
                ),
                migration: self._allocation(name, held['resources']),
            },
        )
        return migration

    def release(self, consumer):
        self.placement.call('DELETE', f'/allocations/{consumer}')

    def candidates(self, physnet, amount=1):
        """Name the providers that the scheduler could pick on a physnet."""
        found = self.placement.call(
            'GET',
            '/allocation_candidates',
            params={
                'resources1': f'{EGRESS}:{amount}',
                'required1': f'CUSTOM_PHYSNET_{physnet.upper()}',
            },
        )
        return [
            self.placement.call('GET', f'/resource_providers/{provider}')[
                'name'
            ]
            for request in found['allocation_requests']
            for provider in request['allocations']
        ]

    # The client.

    def openstack(self, *arguments, status=0, warns=False, **variables):
        """Run the real shell. On success, it must warn only if it is to."""
        done = self.plane.openstack(*arguments, **variables)
        assert done.returncode == status, done.stdout + done.stderr
        assert status or bool(done.stderr) == warns, done.stderr
        assert 'Traceback' not in done.stderr
        return done

    def openstack_json(self, *arguments, **options):
        return json.loads(
            self.openstack(*arguments, '-f', 'json', **options).stdout
        )
