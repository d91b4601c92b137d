"""Whatever a member does, it neither blocks a host nor raises an alarm."""

import collections
import random
import uuid

import pytest

from tests.harness import allocations, status
from tests.harness.cloud import BR_A, EGRESS
from tests.harness.guests import KBPS
from tests.harness.tenant import Tenant

TIERS = (0, 2000, 4000, 9000)
OWNERS = ('', 'compute:nova', 'network:dhcp', 'network:router_interface')


class Member:
    """Makes the calls that default policy allows, and plays Nova and agents.

    A call that Neutron refuses changes nothing, and is no fault.
    """

    def __init__(self, cloud, guests, seed):
        self._cloud, self._guests = cloud, guests
        self._random = random.Random(seed)
        self._admin = admin = Tenant(cloud, subnets=True)
        self._tiers = {admin.policy(egress=n) if n else None: n for n in TIERS}
        self._networks = [admin.network() for _ in range(3)]
        self._router = admin.create('routers', 'router')
        self._trunk = None
        self.servers = []
        # By port, what it is really plugged into.
        self._plugged = {}
        self.done = collections.Counter()

    def act(self):
        (name,) = self._random.choices([*_WEIGHTS], [*_WEIGHTS.values()])
        self.done[name, bool(getattr(self, name)())] += 1
        self._cloud.sql("UPDATE ports SET status = 'DOWN'")
        self._guests.set_status('ACTIVE', *self._plugged)
        self._cloud.settle()

    def sum_up_what_runs(self):
        """Sum up the ports that run, or that name a server which does."""
        return sum(
            self._amount(port)
            for port in self._list()
            if port['binding:host_id']
            and (
                port['id'] in self._plugged
                or port['device_id'] in self.servers
            )
        )

    def _list(self):
        # In the order of their making, so that a seed repeats itself.
        ports = self._cloud.neutron.call('GET', '/v2.0/ports')['ports']
        return sorted(ports, key=lambda port: port['name'])

    def _amount(self, port):
        return self._tiers[
            port['qos_policy_id'] or port['qos_network_policy_id']
        ]

    def _pick(self, items):
        return self._random.choice(list(items) or [None])

    def _call(self, method, path, **body):
        reply = self._guests.call(method, path, **body)
        assert reply.status_code < 500, reply.text
        return reply if reply.ok else None

    def _edit(self, **fields):
        port = self._pick(self._list())
        return port and self._call('PUT', f'ports/{port["id"]}', port=fields)

    def _create(self):
        fields = {
            'name': f'{self.done.total():04}',
            'network_id': self._pick(self._networks),
            'qos_policy_id': self._pick(self._tiers),
        }
        return self._call('POST', 'ports', port=fields).json()['port']

    def _pick_unowned(self):
        """Prefer a port that is still bound, and was disowned."""
        unowned = [port for port in self._list() if not port['device_id']]
        return self._pick(unowned) or self._create()

    def boot(self):
        port = self._create()
        amount = self._amount(port)
        if amount > self._guests.free():
            return False
        allocated = {EGRESS: amount} if amount else None
        server = self._guests.boot(port['id'], allocated=allocated)
        self.servers.append(server)
        self._plugged[port['id']] = server
        return True

    def boot_on_a_network(self):
        port, server = self._create()['id'], self._guests.boot()
        owner = {'device_id': server, 'device_owner': 'compute:nova'}
        self.servers.append(server)
        if is_bound := self._admin.try_bind(port, **owner).ok:
            self._plugged[port] = server
        return is_bound

    def delete_server(self):
        if not (server := self._pick(self.servers)):
            return False
        for port in self._list():
            if port['device_id'] == server:  # Nova knows of no others.
                self._admin.update(
                    port['id'],
                    device_id='',
                    device_owner='',
                    host_id='',
                    profile={},
                )
                self._plugged.pop(port['id'], None)
        self._guests.delete(server)
        self.servers.remove(server)
        self._plugged = {k: v for k, v in self._plugged.items() if v != server}
        return True

    def delete_port(self):
        port = self._pick(self._list())
        if is_gone := port and self._call('DELETE', f'ports/{port["id"]}'):
            self._plugged.pop(port['id'], None)
        return is_gone

    def set_policy(self):
        return self._edit(qos_policy_id=self._pick(self._tiers))

    def set_network_policy(self):
        fields = {'qos_policy_id': self._pick(self._tiers)}
        path = f'networks/{self._pick(self._networks)}'
        return self._call('PUT', path, network=fields)

    def disown(self):
        return self._edit(device_id='')

    def forge(self):
        return self._edit(
            device_id=self._pick([*self.servers, str(uuid.uuid4())])
        )

    def set_owner(self):
        return self._edit(device_owner=self._pick(OWNERS))

    def add_to_router(self):
        port = self._pick_unowned()['id']
        path = f'routers/{self._router}/add_router_interface'
        if added := self._call('PUT', path, port_id=port):
            assert self._admin.try_bind(port).ok
            self._plugged[port] = self._router
        return added

    def remove_from_router(self):
        port = self._pick(
            k for k, v in self._plugged.items() if v == self._router
        )
        path = f'routers/{self._router}/remove_router_interface'
        if removed := port and self._call('PUT', path, port_id=port):
            del self._plugged[port]
        return removed

    def add_to_trunk(self):
        port = self._pick_unowned()['id']
        if not self._trunk:
            fields = {'port_id': self._create()['id']}
            made = self._call('POST', 'trunks', trunk=fields)
            self._trunk = made.json()['trunk']['id']
        subport = {
            'port_id': port,
            'segmentation_type': 'vlan',
            'segmentation_id': self.done.total() + 1,
        }
        path = f'trunks/{self._trunk}/add_subports'
        if added := self._call('PUT', path, sub_ports=[subport]):
            assert self._admin.try_bind(port).ok
        return added

    def delete_trunk(self):
        if gone := self._trunk and self._call(
            'DELETE', f'trunks/{self._trunk}'
        ):
            self._trunk = None
        return gone

    def wait_for_an_audit(self):
        self._cloud.audit()
        assert status.level(self._cloud) != 'critical', status.read(
            self._cloud
        )
        return True


_WEIGHTS = {
    'boot': 4,
    'boot_on_a_network': 2,
    'delete_server': 3,
    'delete_port': 1,
    'set_policy': 4,
    'set_network_policy': 1,
    'disown': 4,
    'forge': 2,
    'set_owner': 2,
    'add_to_router': 2,
    'remove_from_router': 1,
    'add_to_trunk': 2,
    'delete_trunk': 1,
    'wait_for_an_audit': 4,
}


@pytest.mark.parametrize(
    'seed',
    [1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 16))],
)
def test_any_sequence_of_calls(cloud, guests, seed):
    member = Member(cloud, guests, seed)
    for _ in range(60):
        member.act()
    for _ in range(4):
        member.wait_for_an_audit()
    assert 'oversold' not in status.problems(cloud)
    # What is allocated or reserved twice, or for nothing, would exceed it.
    held = KBPS - guests.free()
    assert held <= member.sum_up_what_runs(), (
        cloud.read(BR_A, 'allocations'),
        allocations.findings(cloud),
    )
    assert sum(is_done for _, is_done in member.done) >= 8
