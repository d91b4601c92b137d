"""A stand-in for Nova's work, which the simulation advances step by step.

Each operation is a generator that writes Placement and the ports in Nova's
order, and pauses between the writes. It uses none of the product's code.
"""

import dataclasses
import json
import types
import uuid

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations
from tests.harness.cloud import EGRESS

HOSTS = ('cmp1', 'cmp2')


@dataclasses.dataclass
class Guest:
    id: str
    host: str
    # What is plugged into it, whatever their device_id says.
    ports: set = dataclasses.field(default_factory=set)
    # Those and the ports that Nova has allocated for, and is about to bind.
    awaited: set = dataclasses.field(default_factory=set)
    operation: object = None


class Compute:
    def __init__(self, cloud, nova, random):
        self._cloud, self._nova, self._random = cloud, nova, random
        self.guests = []
        self.roots = {h: cloud.provider(h)['uuid'] for h in HOSTS}
        self.bridges = {
            h: cloud.provider(f'{h}:{agents.OVS}:br-a')['uuid'] for h in HOSTS
        }

    def make_uuid(self):
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def read_requests(self):
        """Return each port's request group: its ID and its amount."""
        rows = self._cloud.sql(
            'SELECT p.id, r.id, r.min_kbps FROM ports p '
            'LEFT JOIN qos_port_policy_bindings own ON own.port_id = p.id '
            'LEFT JOIN qos_network_policy_bindings n USING (network_id) '
            'LEFT JOIN qos_minimum_bandwidth_rules r '
            'ON r.qos_policy_id = COALESCE(own.policy_id, n.policy_id)'
        )
        return {
            port: (_group_id(port, rule), amount) if rule else (None, 0)
            for port, rule, amount in rows
        }

    def read_named(self, port):
        ((profile,),) = self._cloud.sql(
            'SELECT profile FROM ml2_port_bindings WHERE port_id = :id',
            id=port,
        )
        return json.loads(profile or '{}').get('allocation', {})

    def read_held(self):
        """Return the bandwidth of each consumer on each host."""
        with self._cloud.plane.placement_db.connect() as connection:
            rows = connection.exec_driver_sql(
                'SELECT consumer_id, p.uuid, used FROM allocations '
                'JOIN resource_providers p ON p.id = resource_provider_id'
            ).all()
        hosts = {bridge: host for host, bridge in self.bridges.items()}
        return {(c, hosts[p]): used for c, p, used in rows if p in hosts}

    def allocate(self, consumer, host, amount, **others):
        """Replace an allocation. Return whether Placement took it."""
        body = {consumer: (host, amount), **others}
        for each, (host, amount) in body.items():
            held = (
                {self.roots[host]: {'resources': {'MEMORY_MB': 1}}}
                if host
                else {}
            )
            if amount:
                held[self.bridges[host]] = {'resources': {EGRESS: amount}}
            now = allocations.read(self._cloud, each)
            body[each] = {
                'allocations': held,
                'consumer_generation': now.get('consumer_generation'),
                'project_id': 'tenant',
                'user_id': 'user',
            }
        return self._cloud.placement.request(
            'POST', '/allocations', json=body
        ).ok

    def bind(self, port, guest=None):
        """Bind a port for a server, or else unbind it."""
        sql, host = self._cloud.sql, guest.host if guest else ''
        group = guest and self.read_requests()[port][0]
        named = {'allocation': {group: self.bridges[host]}} if group else {}
        sql(
            'UPDATE ports SET device_id = :device, device_owner = :owner '
            'WHERE id = :id',
            device=guest.id if guest else '',
            owner='compute:nova' if guest else '',
            id=port,
        )
        sql(
            'UPDATE ml2_port_bindings SET host = :host, vif_type = :vif, '
            'profile = :profile WHERE port_id = :id',
            host=host,
            vif='ovs' if guest else 'unbound',
            profile=json.dumps(named),
            id=port,
        )
        sql('DELETE FROM ml2_port_binding_levels WHERE port_id = :id', id=port)
        sql(
            'INSERT INTO ml2_port_binding_levels '
            '(port_id, host, level, driver, segment_id) SELECT p.id, :host, '
            "0, 'openvswitch', s.id FROM ports p JOIN networksegments s "
            "USING (network_id) WHERE p.id = :id AND :host != ''",
            host=host,
            id=port,
        )

    def add_guest(self, host):
        guest = Guest(self._nova.add_server(host, id=self.make_uuid()), host)
        assert self.allocate(guest.id, host, 0)
        self.guests.append(guest)
        return guest

    def attach(self, guest, port):
        action = self._nova.add_action(guest.id, 'attach_interface', [False])
        guest.awaited.add(port)
        asked = self.read_requests()[port]
        if self._add(guest, asked[1]):
            yield
            # With a request that has changed since, the binding fails.
            if self.read_requests()[port] == asked:
                self.bind(port, guest)
                guest.ports.add(port)
            else:
                self._add(guest, -asked[1])
                guest.awaited.remove(port)
            yield
        else:
            guest.awaited.remove(port)
        action['events'][0]['finish_time'] = action['start_time']

    def detach(self, guest, port):
        action = self._nova.add_action(guest.id, 'detach_interface', [False])
        yield
        _, amount = self.read_requests()[port]
        self.bind(port)
        guest.ports.remove(port)
        guest.awaited.remove(port)
        yield
        self._add(guest, -amount)
        action['events'][0]['finish_time'] = action['start_time']

    def resize(self, guest):
        source = guest.host
        (target,) = set(HOSTS) - {source}
        move = self._nova.add_migration(guest.id, 'migrating', source=source)
        move['uuid'] = self.make_uuid()
        self._nova.update(guest.id, status='RESIZE', task='resize_prep')
        yield
        held = self.read_held().get((guest.id, source), 0)
        if self.allocate(move['uuid'], source, held, **{guest.id: (None, 0)}):
            yield
            requests = self.read_requests()
            amount = sum(requests[port][1] for port in guest.ports)
            reverts = True
            if self.allocate(guest.id, target, amount):
                yield
                self._move(guest, target)
                move['status'] = 'finished'
                self._nova.update(guest.id, status='VERIFY_RESIZE', task=None)
                yield
                reverts = self._random.random() < 0.5
            held = self.read_held().get((move['uuid'], source), 0)
            if reverts:
                assert self.allocate(
                    guest.id, source, held, **{move['uuid']: (None, 0)}
                )
                self._move(guest, source)
            else:
                self._cloud.release(move['uuid'])
        move['status'] = 'confirmed'
        self._nova.update(guest.id, status='ACTIVE', task=None)

    def _move(self, guest, host):
        guest.host = host
        self._nova.update(guest.id, host=host)
        for port in guest.ports:
            self.bind(port, guest)

    def _add(self, guest, amount):
        held = self.read_held().get((guest.id, guest.host), 0)
        return self.allocate(guest.id, guest.host, max(held + amount, 0))


def _group_id(port, rule):
    rules = [types.SimpleNamespace(id=rule)]
    return str(
        placement_utils.resource_request_group_uuid(uuid.UUID(port), rules)
    )
