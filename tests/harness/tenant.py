"""Networks, policies and ports with guarantees, made through the API."""

import uuid

from neutron_rp_sync.sandbox import ports

_RULES = {
    'egress': ('minimum_bandwidth_rule', 'min_kbps', 'egress'),
    'ingress': ('minimum_bandwidth_rule', 'min_kbps', 'ingress'),
    'packets': ('minimum_packet_rate_rule', 'min_kpps', 'any'),
    'packets_out': ('minimum_packet_rate_rule', 'min_kpps', 'egress'),
    'packets_in': ('minimum_packet_rate_rule', 'min_kpps', 'ingress'),
}
# Only Nova may set a profile. Keystone, where there is one, ignores this.
AS_NOVA = {'X-Roles': 'admin,service'}


class Tenant:
    """An administrator makes them for one project, and deletes them again."""

    def __init__(self, cloud, project_id='tenant', subnets=False):
        """:param subnets: they take time, and only Nova needs them."""
        self._subnets = subnets
        self.project_id = project_id
        self._plane = cloud.plane
        self._neutron = cloud.neutron
        self._made = []
        self._networks = {}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.clean_up()

    def create(self, path, kind, **fields):
        body = {kind: {'project_id': self.project_id, **fields}}
        made = self._neutron.call(
            'POST', f'/v2.0/{path}', json=body, headers=AS_NOVA
        )[kind]
        self._made.append(f'/v2.0/{path}/{made["id"]}')
        return made['id']

    def clean_up(self):
        # A policy may have been given to something older than itself.
        newest_first = self._made[::-1]
        for path in sorted(newest_first, key=lambda path: 'qos' in path):
            reply = self._neutron.request('DELETE', path)
            assert reply.status_code in (204, 404), reply.text

    def policy(self, name='guaranteed', **amounts):
        policy = self.create('qos/policies', 'policy', name=name)
        for key, amount in amounts.items():
            kind, field, direction = _RULES[key]
            self._neutron.call(
                'POST',
                f'/v2.0/qos/policies/{policy}/{kind}s',
                json={kind: {field: amount, 'direction': direction}},
            )
        return policy

    def set_rule(self, policy, key, amount):
        """Add, change or, with None, delete a rule. Return the reply."""
        kind, field, direction = _RULES[key]
        path = f'/v2.0/qos/policies/{policy}/{kind}s'
        body = {kind: {field: amount, 'direction': direction}}
        for rule in self._neutron.call('GET', path)[f'{kind}s']:
            if rule['direction'] == direction and amount is None:
                return self._neutron.request('DELETE', f'{path}/{rule["id"]}')
            if rule['direction'] == direction:
                return self._neutron.request(
                    'PUT', f'{path}/{rule["id"]}', json=body
                )
        return self._neutron.request('POST', path, json=body)

    def network(self, physnet='physnet0', **fields):
        """:param physnet: None for a tunnelled network."""
        if 'segments' not in fields:
            fields['provider:network_type'] = 'vlan' if physnet else 'vxlan'
            if physnet:
                fields['provider:physical_network'] = physnet
            else:
                fields['provider:segmentation_id'] = 1000 + len(self._made)
        network = self.create('networks', 'network', **fields)
        if self._subnets:
            self.create(
                'subnets',
                'subnet',
                network_id=network,
                ip_version=4,
                cidr=f'10.{len(self._made) % 256}.0.0/24',
            )
        return network

    def port(self, physnet='physnet0', fields=(), **amounts):
        fields = dict(fields)
        if 'network_id' not in fields:
            if physnet not in self._networks:
                self._networks[physnet] = self.network(physnet)
            fields['network_id'] = self._networks[physnet]
        if amounts:
            fields['qos_policy_id'] = self.policy(**amounts)
        return self.create('ports', 'port', security_groups=[], **fields)

    def show(self, port):
        return self._neutron.call('GET', f'/v2.0/ports/{port}')['port']

    def update(self, port, **fields):
        """Name a field of the binding without its ``binding:``."""
        for name in {'host_id', 'profile'} & set(fields):
            fields[f'binding:{name}'] = fields.pop(name)
        return self._neutron.call(
            'PUT',
            f'/v2.0/ports/{port}',
            json={'port': fields},
            headers=AS_NOVA,
        )['port']

    def try_bind(self, port, host='cmp1', **fields):
        """Give it a host and no allocation, and return the reply."""
        return self._neutron.request(
            'PUT',
            f'/v2.0/ports/{port}',
            json={'port': {'binding:host_id': host, **fields}},
            headers=AS_NOVA,
        )

    def bind(self, port, server, host, *providers):
        """Bind as Nova does, with a provider's UUID for each group."""
        named = {str(uuid.uuid4()): provider for provider in providers}
        return self.update(
            port,
            device_id=server,
            device_owner='compute:nova',
            host_id=host,
            profile={'allocation': named} if named else {},
        )

    def schedule(self, port, host):
        """Allocate what Placement offers for a port, and bind it there."""
        return ports.boot_server(self._plane, self.show(port), host)
