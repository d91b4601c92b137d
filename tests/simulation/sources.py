"""How the simulation's reports reach Neutron: as agents, or as chassis."""

import contextlib
import random
import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sources.ovn import table as chassis_table
from tests.harness import chassis
from tests.simulation import oracle
from tests.simulation.world import OPTIONS

# Longer than the time between passes, and than a chassis' grace.
PASS = 11
_CLOSED = 'WHERE closed IS NOT NULL'
_REQUESTED = 'WHERE requested_revision > finished_revision'


@contextlib.contextmanager
def choose(cloud, seed):
    if seed % 3 != 2:
        yield Agents(cloud, seed)
    else:
        with chassis.enabled(cloud, OPTIONS) as fleet:
            yield Chassis(cloud, fleet)


class Agents:
    kind = agents.OVS
    has_packet_rates = has_heartbeats = True

    def __init__(self, cloud, seed):
        self._cloud = cloud
        self._random = random.Random(seed)

    def starts(self, reporter, restart):
        return restart or not reporter.exists

    def send(self, reporter, restart=False):
        bridges, rates = reporter.report.bridges, reporter.report.rates
        configurations = {
            'bridge_mappings': {v[1]: k for k, v in bridges.items()},
            'resource_provider_hypervisors': {
                k: v[0] for k, v in bridges.items()
            },
            'resource_provider_bandwidths': {
                k: {'egress': v[2], 'ingress': v[3]}
                for k, v in bridges.items()
            },
            'resource_provider_packet_processing_without_direction': {
                k: {'any': v} for k, v in rates.items()
            },
        }
        state = agents.state(reporter.host, self.kind, 'ovs', configurations)
        # The order of the agents' IDs is the order of some of the work.
        ids = random.Random(self._random.random())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                uuid, 'uuid4', lambda: uuid.UUID(int=ids.getrandbits(128))
            )
            self._cloud.heartbeat({**state, 'start_flag': restart})

    def beat(self, reporters):
        for reporter in reporters:
            if reporter.alive:
                self.send(reporter)

    def kill(self, reporter):
        self._cloud.sql(
            "UPDATE agents SET heartbeat_timestamp = '2000-01-01 00:00:00' "
            'WHERE host = :host',
            host=reporter.host,
        )

    def set_enabled(self, reporter):
        body = {'agent': {'admin_state_up': reporter.enabled}}
        path = f'/v2.0/agents/{self.find_id(reporter)}'
        self._cloud.neutron.call('PUT', path, json=body)

    def run_pass(self):
        self._cloud.tick(PASS)

    def list_closed(self):
        query = 'SELECT host FROM agents JOIN rp_sync_agents ON agent_id = id'
        return {row[0] for row in self._cloud.sql(f'{query} {_CLOSED}')}

    def find_id(self, reporter):
        query = 'SELECT id FROM agents WHERE host = :host'
        return self._cloud.sql(query, host=reporter.host)[0][0]

    def delete(self, reporter):
        path = f'/v2.0/agents/{self.find_id(reporter)}'
        self._cloud.neutron.call('DELETE', path)

    def read_verdicts(self):
        query = 'SELECT host, resources_synced FROM agents'
        return dict(self._cloud.sql(query))

    def list_requested(self):
        query = 'SELECT host FROM agents JOIN rp_sync_agents ON agent_id = id'
        return [row[0] for row in self._cloud.sql(f'{query} {_REQUESTED}')]


class Chassis:
    kind = 'OVN Controller agent'
    has_packet_rates = has_heartbeats = False

    def __init__(self, cloud, fleet):
        self._cloud = cloud
        self._fleet = fleet
        self._listed = {}

    def starts(self, reporter, restart):
        return reporter.vanished or not reporter.exists

    def send(self, reporter, restart=False):
        def text(amount):
            return '' if amount is None else amount

        bridges = reporter.report.bridges.items()
        options = 'resource_provider_bandwidths=' + ';'.join(
            f'{k}:{text(v[2])}:{text(v[3])}' for k, v in bridges
        )
        options += ',resource_provider_hypervisors=' + ';'.join(
            f'{k}:{v[0]}' for k, v in bridges
        )
        mappings = ','.join(f'{v[1]}:{k}' for k, v in bridges)
        self._fleet.put(reporter.name, options, reporter.host, mappings)
        self._listed[reporter.name] = reporter
        self._watch()

    def vanish(self, reporter):
        reporter.vanished = True
        self._fleet.rows.pop(reporter.name, None)
        self._watch()

    def _watch(self):
        self._mark_dead()
        self._fleet.watch()
        oracle.yield_to_live_chassis(list(self._listed.values()))

    def beat(self, reporters):
        """A chassis has no heartbeat; a timer retries it."""
        self._cloud.tick(45)

    def kill(self, reporter):
        self._mark_dead()

    def _mark_dead(self):
        dead = {name: 0 for name, each in self._listed.items() if each.dead}
        self._fleet.store.set_unresponsive(dead)

    def run_pass(self):
        self._watch()
        self._cloud.tick(PASS)

    def list_closed(self):
        query = f'SELECT agent_id FROM rp_sync_chassis_syncs {_CLOSED}'
        return {row[0] for row in self._cloud.sql(query)}

    def find_id(self, reporter):
        return reporter.name

    def delete(self, reporter):
        self.vanish(reporter)
        name = self._listed.pop(reporter.name).name
        self._fleet.store.delete(chassis_table.read([name])[name])

    def read_verdicts(self):
        query = 'SELECT id, resources_synced FROM rp_sync_chassis'
        return dict(self._cloud.sql(query))

    def list_requested(self):
        query = f'SELECT agent_id FROM rp_sync_chassis_syncs {_REQUESTED}'
        return [row[0] for row in self._cloud.sql(query)]
