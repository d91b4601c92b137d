"""Bind ports to providers of a test's choice, and see what ML2 made of it."""

import uuid

from tests.harness.tenant import AS_NOVA

FAILED = 'binding_failed'


class Binder:
    def __init__(self, cloud, tenant):
        self._cloud = cloud
        self._tenant = tenant
        self._reused = {}

    def profile(self, *providers):
        """Name providers as Nova does. What is no provider's name is kept."""
        known = self._cloud.providers()
        uuids = [known[p].uuid if p in known else p for p in providers]
        # New group ids make ML2 bind again.
        return {'allocation': {str(uuid.uuid4()): each for each in uuids}}

    def create(self, physnet='physnet0', vnic_type='normal', **fields):
        own = {'device_owner': 'compute:nova', 'binding:vnic_type': vnic_type}
        return self._tenant.port(physnet, own | fields)

    def bind(self, host, *providers, **port):
        """Give the vif_type that a port gets. Ports are slow to make."""
        kind = tuple(port.items())
        if kind not in self._reused:
            self._reused[kind] = self.create(**port)
        return self._tenant.update(
            self._reused[kind], host_id=host, profile=self.profile(*providers)
        )['binding:vif_type']

    def bind_inactive(self, port, host, *providers):
        """Bind on a live migration's destination. None if that is refused."""
        binding = {'host': host, 'profile': self.profile(*providers)}
        reply = self._cloud.neutron.request(
            'POST',
            f'/v2.0/ports/{port}/bindings',
            json={'binding': binding},
            headers=AS_NOVA,
        )
        return reply.json()['binding']['vif_type'] if reply.ok else None
