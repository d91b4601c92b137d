"""Keystone, with an admin, a service user, a member and a reader."""

import functools
import grp
import os
import pwd

from neutron_rp_sync.sandbox import config, processes
from neutron_rp_sync.sandbox.plane import Service
from tests.harness import backends, uwsgi

PASSWORD = 'not-to-be-logged'
_USERS = {
    'neutron': ('admin', 'service'),
    'operator': ('admin',),
    'member': ('member',),
    'reader': ('reader',),
}


class Keystone(Service):
    def __init__(self, running):
        super().__init__(processes.free_port(), {})
        self._processes = running

    def start(self, database_url):
        folder = self._processes.folder
        path = config.write(
            folder / 'keystone.conf',
            {
                'database': {'connection': database_url},
                'identity': {'password_hash_rounds': 4},
                'token': {'expiration': 86400},
                'fernet_tokens': {'key_repository': folder / 'fernet'},
                'fernet_receipts': {'key_repository': folder / 'fernet'},
                'credential': {'key_repository': folder / 'fernet'},
            },
        )
        (folder / 'fernet').mkdir(mode=0o700)
        manage = functools.partial(
            backends.run,
            processes.script('keystone-manage'),
            f'--config-file={path}',
            env=backends.SERVER_ENV,
        )
        manage('db_sync')
        manage(
            'fernet_setup',
            f'--keystone-user={pwd.getpwuid(os.getuid()).pw_name}',
            f'--keystone-group={grp.getgrgid(os.getgid()).gr_name}',
        )
        manage(
            'bootstrap',
            f'--bootstrap-password={PASSWORD}',
            f'--bootstrap-public-url={self.url}/v3',
            f'--bootstrap-internal-url={self.url}/v3',
        )
        self._processes.start(
            'keystone',
            uwsgi.command('keystone.wsgi.api', self.port),
            # No GC_THRESHOLD: it leaves SQL connections to the collector.
            {'OS_KEYSTONE_CONFIG_FILES': str(path)},
        )
        self._processes.wait_until('keystone', self.answers)
        self.http.headers['X-Auth-Token'] = self.token('admin')
        self._add_users()

    def _create(self, kind, **fields):
        return self.call('POST', f'/v3/{kind}s', json={kind: fields})[kind][
            'id'
        ]

    def _add_users(self):
        roles = {
            r['name']: r['id'] for r in self.call('GET', '/v3/roles')['roles']
        }
        for name, granted in _USERS.items():
            project = self._create('project', name=name, domain_id='default')
            user = self._create(
                'user', name=name, password=PASSWORD, domain_id='default'
            )
            for role in granted:
                self.call(
                    'PUT',
                    f'/v3/projects/{project}/users/{user}/roles/{roles[role]}',
                )

    def register(self, service_type, url):
        service = self._create('service', type=service_type)
        self._create(
            'endpoint', service_id=service, interface='public', url=url
        )

    def token(self, user):
        named = {'name': user, 'domain': {'id': 'default'}}
        identity = {
            'methods': ['password'],
            'password': {'user': {**named, 'password': PASSWORD}},
        }
        reply = self.request(
            'POST',
            '/v3/auth/tokens',
            json={'auth': {'identity': identity, 'scope': {'project': named}}},
        )
        return reply.headers['X-Subject-Token']

    def credentials(self, user):
        return {
            'auth_type': 'password',
            'auth_url': f'{self.url}/v3',
            'username': user,
            'password': PASSWORD,
            'project_name': user,
            'user_domain_id': 'default',
            'project_domain_id': 'default',
        }
