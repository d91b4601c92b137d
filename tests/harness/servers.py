"""Server operations on the real Nova. Each waits until it is over."""

import time

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import eventually

HOSTS = ('cmp1', 'cmp2')
KBPS = 10_000


def agent(host, a=KBPS, b=KBPS):
    """Make a host's heartbeat. A bridge that is None has no bandwidth."""
    state = agents.ovs(host, {'br-a': a, 'br-b': b}, KBPS, packet_rate=1000)
    options = state['configurations']
    for bridge, rate in (('br-a', a), ('br-b', b)):
        if rate is None:
            del options['resource_provider_bandwidths'][bridge]
    return state


def bridge(host, name='br-a'):
    return f'{host}:{agents.OVS}:{name}'


class Servers:
    """An administrator's operations on the servers of the user "member"."""

    def __init__(self, cloud, nova):
        self._cloud = cloud
        self._nova = nova
        self.as_member = {'X-Auth-Token': cloud.plane.keystone.token('member')}
        (project,) = cloud.plane.keystone.call(
            'GET', '/v3/projects?name=member'
        )['projects']
        self.project_id = project['id']
        self._flavor = self.flavor('small')
        self._other_flavor = self.flavor('other')

    def flavor(self, name, extra_specs=None):
        fields = {'name': name, 'ram': 64, 'vcpus': 1, 'disk': 1}
        flavor = self._nova.call('POST', '/flavors', json={'flavor': fields})[
            'flavor'
        ]['id']
        if extra_specs:
            self._nova.call(
                'POST',
                f'/flavors/{flavor}/os-extra_specs',
                json={'extra_specs': extra_specs},
            )
        return flavor

    def show(self, server):
        return self._nova.call('GET', f'/servers/{server}')['server']

    def host(self, server):
        return self.show(server)['OS-EXT-SRV-ATTR:host']

    def begin_boot(
        self, *ports, host='cmp1', flavor=None, as_admin=False, network=None
    ):
        networks = [{'uuid': network}] if network else []
        fields = {
            'name': 'web',
            'imageRef': self._nova.image,
            'flavorRef': flavor or self._flavor,
            'networks': networks + [{'port': port} for port in ports]
            or 'none',
            **({'host': host} if host else {}),
        }
        return self._nova.call(
            'POST',
            '/servers',
            json={'server': fields},
            headers={} if as_admin else self.as_member,
        )['server']['id']

    def boot(self, *ports, status='ACTIVE', **options):
        server = self.begin_boot(*ports, **options)
        self.wait(server, status)
        return server

    def begin(self, server, action, body=None):
        path = f'/servers/{server}/action'
        self._nova.call('POST', path, json={action: body})

    def do(self, server, action, body=None, status='ACTIVE'):
        self.begin(server, action, body)
        self.wait(server, status)

    def migrate(self, server):
        self.do(server, 'migrate', status='VERIFY_RESIZE')

    def resize(self, server):
        """Give it the other of two flavors."""
        is_small = self.show(server)['flavor']['original_name'] == 'small'
        flavor = self._other_flavor if is_small else self._flavor
        self.do(server, 'resize', {'flavorRef': flavor}, 'VERIFY_RESIZE')

    def confirm(self, server):
        self.do(server, 'confirmResize')

    def revert(self, server, status='ACTIVE'):
        self.do(server, 'revertResize', status=status)

    def live_migrate(self, server):
        body = {'host': None, 'block_migration': 'auto'}
        self.do(server, 'os-migrateLive', body)
        # Nova frees the source a while after the server is ACTIVE again.
        path = f'/os-migrations?instance_uuid={server}'
        for migration in self._nova.call('GET', path)['migrations']:
            eventually(lambda uuid=migration['uuid']: not self.held(uuid), 120)

    def attach(self, server, port):
        body = {'interfaceAttachment': {'port_id': port}}
        self._nova.call('POST', f'/servers/{server}/os-interface', json=body)
        self.wait(server)

    def begin_detach(self, server, port):
        self._nova.call('DELETE', f'/servers/{server}/os-interface/{port}')

    def detach(self, server, port):
        self.begin_detach(server, port)
        self.wait(server)

    def evacuate(self, server):
        """Evacuate it, and leave its host down."""
        host = self.host(server)
        self._nova.stop_computes(host)
        self._force_down(host, True)
        self.do(server, 'evacuate', {}, 'SHUTOFF')

    def bring_back(self, host):
        self._nova.restart_computes(host)
        # Nova refuses until the host has cleaned up after its evacuations.
        eventually(
            lambda: (
                not self._nova.call(
                    'GET', f'/os-migrations?status=done&source_compute={host}'
                )['migrations']
            )
        )
        self._force_down(host, False)

    def _force_down(self, host, down):
        (service,) = self._nova.call('GET', f'/os-services?host={host}')[
            'services'
        ]
        self._nova.call(
            'PUT', f'/os-services/{service["id"]}', json={'forced_down': down}
        )

    def delete(self, *servers):
        for server in servers:
            self._nova.call('DELETE', f'/servers/{server}')

        def are_gone():
            time.sleep(0.2)
            return not set(servers) & set(self.all())

        eventually(are_gone, 120)

    def all(self):
        listed = self._nova.call('GET', '/servers?all_tenants=1')['servers']
        return [server['id'] for server in listed]

    def wait(self, server, status='ACTIVE'):
        eventually(lambda: self._is_over(server), 120, f'the server {server}')
        shown = self.show(server)
        assert shown['status'] == status, (shown['status'], shown.get('fault'))

    def _is_over(self, server):
        # Each question takes processor time from the operation itself.
        time.sleep(0.25)
        shown = self.show(server)
        if shown['OS-EXT-STS:task_state'] or shown['status'] == 'BUILD':
            return False
        path = f'/servers/{server}/os-instance-actions'
        actions = self._nova.call('GET', path)['instanceActions']
        if not actions:
            return shown['status'] == 'ERROR'
        events = self._nova.call('GET', f'{path}/{actions[0]["request_id"]}')[
            'instanceAction'
        ]['events']
        return events and all(event['finish_time'] for event in events)

    def put(self, kind, id, **fields):
        """Update a port or a network as the member, and return the reply."""
        return self._cloud.neutron.request(
            'PUT',
            f'/v2.0/{kind}s/{id}',
            json={kind: fields},
            headers=self.as_member,
        )

    def held(self, consumer):
        """Read what a consumer holds on our providers, by their names."""
        placement = self._cloud.placement
        found = placement.call('GET', f'/allocations/{consumer}')
        by_name = {
            placement.call('GET', f'/resource_providers/{uuid}')['name']: held
            for uuid, held in found['allocations'].items()
        }
        return {k: v['resources'] for k, v in by_name.items() if ':' in k}
