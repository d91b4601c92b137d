"""Servers of the stand-in for Nova, with their allocations and ports."""

import contextlib

from tests.harness import allocations
from tests.harness.cloud import BR_A, EGRESS, cmp1

KBPS = 10_000
REPORT = cmp1(KBPS, KBPS, tunnel=KBPS, packet_rate=1000)
AS_MEMBER = {'X-Roles': 'member,reader', 'X-Project-Id': 'tenant'}


class Guests:
    def __init__(self, cloud, nova, tenant):
        self._cloud, self._nova, self._tenant = cloud, nova, tenant
        cloud.add_hypervisor('cmp1')
        cloud.add_memory('cmp1')
        cloud.report(REPORT)

    def boot(self, *ports, allocated=None, provider=BR_A, **fields):
        """Start one on cmp1. With ``allocated``, its ports name a provider."""
        cloud, server = self._cloud, self._nova.add_server(**fields)
        project = fields.get('project', 'tenant')
        allocations.edit(cloud, server, 'cmp1', {'MEMORY_MB': 1}, project)
        if allocated:
            allocations.edit(cloud, server, provider, allocated)
        for port in ports:
            named = {}
            if allocated is not None:
                request = self._tenant.show(port)['resource_request']
                group = request['request_groups'][0]['id']
                named = {
                    'allocation': {group: cloud.provider(provider)['uuid']}
                }
            self._tenant.update(
                port,
                device_id=server,
                device_owner='compute:nova',
                host_id='cmp1',
                profile={'pci_slot': '0000:01:00.1', **named},
            )
        return server

    def begin_resize(self, server):
        """Move its allocation to a migration, and return that migration."""
        held = allocations.read(self._cloud, server)
        migration = self._nova.add_migration(server, 'migrating')
        self._nova.update(server, status='RESIZE', task='resize_prep')
        body = {
            server: {**held, 'allocations': {}},
            migration['uuid']: {**held, 'consumer_generation': None},
        }
        self._cloud.placement.call('POST', '/allocations', json=body)
        return migration

    def held(self, server):
        """Read a server's allocation on our providers, by their names."""
        names = {v['uuid']: k for k, v in self._cloud.tree().items()}
        found = allocations.resources(self._cloud, server)
        return {names[k]: v for k, v in found.items() if k in names}

    def named(self, port):
        """Name the provider of each group, as Nova would look it up."""
        names = {v['uuid']: k for k, v in self._cloud.tree().items()}
        shown = self._tenant.show(port)
        allocation = dict(shown['binding:profile'].get('allocation', {}))
        found = [
            names.get(allocation.pop(group['id'], None))
            for group in shown['resource_request']['request_groups']
        ]
        assert not allocation, 'the profile has a stale group'
        return found

    def free(self, provider=BR_A, resource_class=EGRESS):
        fields = self._cloud.read(provider, 'inventories')[resource_class]
        used = self._cloud.read(provider, 'usages')[resource_class]
        capacity = (fields['total'] - fields['reserved']) * fields[
            'allocation_ratio'
        ]
        return int(capacity) - used

    def put(self, kind, id, **fields):
        """Update a port or a network as a member, and return the reply."""
        return self._cloud.neutron.request(
            'PUT',
            f'/v2.0/{kind}s/{id}',
            json={kind: fields},
            headers=AS_MEMBER,
        )

    def call(self, method, path, **body):
        """Make any request as a member, and return the reply."""
        return self._cloud.neutron.request(
            method, f'/v2.0/{path}', json=body or None, headers=AS_MEMBER
        )

    def set_status(self, status, *ports):
        """Report ports as their agent would."""
        for port in ports:
            self._cloud.sql(
                'UPDATE ports SET status = :status WHERE id = :port',
                status=status,
                port=port,
            )

    def delete(self, server):
        """Delete a server. Its ports stay as they are."""
        del self._nova.servers[server]
        self._cloud.release(server)

    def give(self, id, kind='port', **amounts):
        """Set a new policy as a member, and return the status."""
        policy = self._tenant.policy(**amounts)
        return self.put(kind, id, qos_policy_id=policy).status_code

    @contextlib.contextmanager
    def staying_bound(self, *ports):
        """Fail if a port is bound again, goes DOWN or loses a key."""

        def read():
            return [
                (
                    p['status'],
                    p['binding:vif_type'],
                    p['binding:profile'] | {'allocation': 0},
                )
                for p in map(self._tenant.show, ports)
            ]

        # No agent runs, so only a new binding would set it back.
        self._cloud.sql("UPDATE ports SET status = 'ACTIVE'")
        before = read()
        yield
        assert read() == before
