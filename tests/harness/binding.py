"""Bind ports to providers of a test's choice, and see what ML2 made of it."""

import contextlib
import uuid

from neutron_rp_sync.sandbox import ports

FAILED = 'binding_failed'
# Only Nova may set a profile. Keystone, where there is one, ignores this.
_AS_NOVA = {'X-Roles': 'admin,service'}


class Binder:
    def __init__(self, cloud):
        self._cloud = cloud
        self._networks = {}
        self._ports = []
        self._reused = {}

    def _call(self, method, path, body=None):
        return self._cloud.neutron.call(
            method, f'/v2.0/{path}', json=body, headers=_AS_NOVA
        )

    def network(self, physnet):
        if physnet not in self._networks:
            made = ports.network(self._cloud.plane, physnet, physnet)
            self._networks[physnet] = made
        return self._networks[physnet]

    def profile(self, *providers):
        """Name providers as Nova does. What is no provider's name is kept."""
        known = self._cloud.providers()
        uuids = [known[p].uuid if p in known else p for p in providers]
        # New group ids make ML2 bind again.
        return {'allocation': {str(uuid.uuid4()): each for each in uuids}}

    def create(self, physnet='physnet0', vnic_type='normal', **fields):
        fields = {
            'network_id': self.network(physnet)['id'],
            'project_id': 'demo',
            'security_groups': [],
            'device_owner': 'compute:nova',
            'binding:vnic_type': vnic_type,
            **fields,
        }
        self._ports.append(self._call('POST', 'ports', {'port': fields}))
        return self._ports[-1]['port']

    def update(self, port, fields):
        path = f'ports/{port["id"]}'
        return self._call('PUT', path, {'port': fields})['port']

    def bind(self, host, *providers, **port):
        """Give the vif_type that a port gets. Ports are slow to make."""
        kind = tuple(port.items())
        if kind not in self._reused:
            self._reused[kind] = self.create(**port)
        fields = {
            'binding:host_id': host,
            'binding:profile': self.profile(*providers),
        }
        return self.update(self._reused[kind], fields)['binding:vif_type']

    def bind_inactive(self, port, host, *providers):
        """Bind on a live migration's destination. None if that is refused."""
        binding = {'host': host, 'profile': self.profile(*providers)}
        reply = self._cloud.neutron.request(
            'POST',
            f'/v2.0/ports/{port["id"]}/bindings',
            json={'binding': binding},
            headers=_AS_NOVA,
        )
        return reply.json()['binding']['vif_type'] if reply.ok else None

    def delete_all(self):
        for made in self._ports:
            self._call('DELETE', f'ports/{made["port"]["id"]}')
        for network in self._networks.values():
            self._call('DELETE', f'networks/{network["id"]}')


@contextlib.contextmanager
def binder(cloud):
    made = Binder(cloud)
    try:
        yield made
    finally:
        made.delete_all()
