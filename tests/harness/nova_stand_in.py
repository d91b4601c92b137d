"""A stand-in for Nova's API, for the fast tier. The test sets what it knows.

It answers as Nova does, also for a cell that is down: 500 for one of its
servers, and listings that say 200 and leave its rows out.
"""

import contextlib
import datetime
import json
import re
import threading
import uuid
from urllib import parse

from neutron_rp_sync.sandbox import serve
from neutron_rp_sync.sandbox.processes import free_port
from tests.harness.proxy import Proxy

# The first microversion that shows the hosts of a cell that is down.
_SHOWS_DOWN_CELLS = (2, 69)
# The statuses of an active server that has a task.
_TASKS = ('RESIZE', 'MIGRATING', 'REBUILD', 'REBOOT')


class _Refusal(Exception):
    """Its argument is the status."""


def _has_status(server, statuses):
    """Filter as Nova does: by the vm_state, if any status names no task."""
    status = server['status']
    if statuses and status in _TASKS and {*statuses} - {*_TASKS}:
        status = 'ACTIVE'
    return not statuses or status in statuses


class NovaStandIn:
    def __init__(self, now):
        """:param now: gives the cloud's time, in seconds."""
        self.port = free_port()
        self.proxy = Proxy(self.port)
        self.servers, self.actions, self.migrations = {}, {}, []
        # By host: the name of its hypervisor, and whether its service is up.
        self.hosts = {}
        # The hosts whose cell does not answer.
        self.in_down_cell = set()
        self.page_size = 1000
        # The ports for which Neutron has sent network-changed.
        self.told = []
        self._now = now

    @property
    def options(self):
        """Neutron's [nova] options."""
        return {
            'auth_type': 'admin_token',
            'endpoint': f'{self.proxy.url}/v2.1',
            'token': 'admin',
        }

    # What a test does.

    def add_host(self, host, hypervisor=None, up=True):
        self.hosts[host] = hypervisor or host, up

    def add_server(self, host='cmp1', project='tenant', id=None, **fields):
        id = id or str(uuid.uuid4())
        self.hosts.setdefault(host, (host, True))
        self.servers[id] = {'id': id, 'name': 'web', 'tenant_id': project}
        self.actions[id] = []
        usual = {'status': 'ACTIVE', 'task': None, 'extra_specs': {}}
        self.update(id, host=host, **usual | fields)
        return id

    def update(self, server, **fields):
        """:param fields: of name, status, host, task and extra_specs."""
        if 'extra_specs' in fields:
            fields['flavor'] = {'extra_specs': fields.pop('extra_specs')}
        names = {
            'host': 'OS-EXT-SRV-ATTR:host',
            'task': 'OS-EXT-STS:task_state',
        }
        if host := fields.get('host'):
            hypervisor = self.hosts.get(host, [host])[0]
            fields['OS-EXT-SRV-ATTR:hypervisor_hostname'] = hypervisor
        fields['updated'] = self.timestamp()
        self.servers[server].update(
            {names.get(name, name): value for name, value in fields.items()}
        )

    def add_migration(self, server, status, kind='migration', source='cmp1'):
        """Return the migration, whose fields the test may change."""
        self.migrations.append(
            {
                'uuid': str(uuid.uuid4()),
                'instance_uuid': server,
                'status': status,
                'migration_type': kind,
                'created_at': self.timestamp(),
                'updated_at': None,
                'source_compute': source,
                'source_node': self.hosts.get(source, [source])[0],
            }
        )
        return self.migrations[-1]

    def add_action(self, server, name, finished=(True,), seconds_ago=0):
        """:param finished: for each of its events, whether it has ended."""
        start = self.timestamp(seconds_ago)
        action = {
            'action': name,
            'request_id': f'req-{uuid.uuid4()}',
            'start_time': start,
            'events': [
                {'finish_time': start if f else None} for f in finished
            ],
        }
        self.actions[server].insert(0, action)
        return action

    def timestamp(self, seconds_ago=0):
        return datetime.datetime.fromtimestamp(
            self._now() - seconds_ago, datetime.timezone.utc
        ).strftime('%Y-%m-%dT%H:%M:%S.%f')

    # What Neutron asks.

    def __call__(self, environ, start):
        query = dict(parse.parse_qsl(environ['QUERY_STRING']))
        query['status'] = parse.parse_qs(environ['QUERY_STRING']).get('status')
        if environ['REQUEST_METHOD'] == 'POST':
            length = int(environ['CONTENT_LENGTH'])
            query |= json.loads(environ['wsgi.input'].read(length))
        version = environ.get('HTTP_OPENSTACK_API_VERSION', '2.1')
        query['version'] = tuple(map(int, re.findall(r'\d+', version)))
        words = environ['PATH_INFO'].strip('/').split('/')[1:]
        try:
            status, body = 200, self._answer(words, query)
        except _Refusal as refusal:
            (status,) = refusal.args
            body = {'error': {'code': status}}
        start(f'{status} Nova', [('Content-Type', 'application/json')])
        return [json.dumps(body).encode()]

    def _answer(self, words, query):
        match words:
            case ['servers', 'detail']:
                return self._list_servers(query)
            case ['servers']:
                page = self._list_servers(query)
                return page | {
                    'servers': [{'id': s['id']} for s in page['servers']]
                }
            case ['os-server-external-events']:
                self.told += [event['tag'] for event in query['events']]
                return {'events': query['events']}
            case ['servers', server]:
                return self._show_server(server, query)
            case ['servers', server, 'os-instance-actions', *request]:
                return self._show_actions(server, request, query)
            case ['os-migrations']:
                return self._list_migrations(query)
            case ['os-services']:
                return {'services': list(self._list_services(query))}
            case ['os-hypervisors'] | ['os-hypervisors', 'detail']:
                return self._list_hypervisors(query)
        raise _Refusal(404)

    def _show_server(self, id, query):
        if id not in self.servers:
            raise _Refusal(404)
        server = self.servers[id]
        if server['OS-EXT-SRV-ATTR:host'] not in self.in_down_cell:
            return {'server': server}
        if query['version'] < _SHOWS_DOWN_CELLS:
            raise _Refusal(500)
        known = {key: server[key] for key in ('id', 'tenant_id', 'flavor')}
        return {'server': {**known, 'status': 'UNKNOWN'}}

    def _list_servers(self, query):
        found = [
            server
            for server in self.servers.values()
            if (host := server['OS-EXT-SRV-ATTR:host'])
            not in self.in_down_cell
            and 'all_tenants' in query
            and query.get('host', host) == host
            and query.get('uuid') in (None, server['id'])
            and _has_status(server, query['status'])
            and query.get('project_id') in (None, server['tenant_id'])
        ]
        return self._page('servers', found, 'id', query)

    def _show_actions(self, server, request, query):
        self._show_server(server, {'version': (2, 1)})
        actions = self.actions[server]
        if not request:
            since = query.get('changes-since', '')[:19]
            recent = [each for each in actions if each['start_time'] >= since]
            return {'instanceActions': recent}
        for action in actions:
            if [action['request_id']] == request:
                return {'instanceAction': action}
        raise _Refusal(404)

    def _list_migrations(self, query):
        found = [
            migration
            for migration in reversed(self.migrations)
            if migration['source_compute'] not in self.in_down_cell
            and all(
                query.get(key) in (None, migration[key])
                for key in ('instance_uuid', 'source_compute')
            )
        ]
        return self._page('migrations', found, 'uuid', query)

    def _page(self, name, rows, key, query):
        if 'marker' in query:
            rows = rows[[r[key] for r in rows].index(query['marker']) + 1 :]
        page = {name: rows[: self.page_size]}
        if len(rows) >= self.page_size:
            page[f'{name}_links'] = [{'rel': 'next'}]
        return page

    def _list_services(self, query):
        for host, (_, up) in self.hosts.items():
            service = {'binary': 'nova-compute', 'host': host}
            if any(query.get(k, v) != v for k, v in service.items()):
                continue
            if host not in self.in_down_cell:
                state = 'up' if up else 'down'
                yield {**service, 'status': 'enabled', 'state': state}
            elif query['version'] >= _SHOWS_DOWN_CELLS:
                yield {**service, 'status': 'UNKNOWN'}

    def _list_hypervisors(self, query):
        # Nova asks each cell in turn here, and fails with the first that does.
        if self.in_down_cell:
            raise _Refusal(500)
        pattern = query.get('hypervisor_hostname_pattern')
        found = [
            {
                'hypervisor_hostname': name,
                'state': 'up' if up else 'down',
                'status': 'enabled',
                'service': {'host': host},
            }
            for host, (name, up) in self.hosts.items()
            if (pattern or '').lower() in name.lower()
        ]
        if pattern and not found:
            raise _Refusal(404)
        return {'hypervisors': found}


@contextlib.contextmanager
def running(now):
    nova = NovaStandIn(now)
    server = serve.listen(nova.port, nova)
    threading.Thread(
        target=server.serve_forever, args=(0.02,), daemon=True
    ).start()
    nova.proxy.start()
    try:
        yield nova
    finally:
        nova.proxy.stop()
        server.shutdown()
        server.server_close()
