"""Twenty requests on two servers race for the last room, or the last quota."""

import concurrent.futures
import contextlib
import itertools
import threading
import uuid

import pytest

from neutron_rp_sync.sandbox import processes
from neutron_rp_sync.sandbox.plane import Service
from tests.harness import galera, planes, uwsgi
from tests.harness.cloud import BR_A, EGRESS, cmp1
from tests.harness.tenant import Tenant

QUOTA = 'guaranteed_ingress_kbps'


@contextlib.contextmanager
def second_api(plane):
    """It has an RPC server's options, and on Galera that one's node."""
    api = Service(processes.free_port(), plane.neutron.http.headers)
    plane.processes.start(
        'neutron-api-2',
        uwsgi.command('neutron.wsgi.api', api.port, threads=10),
        {
            'PYTHONPATH': plane.python_path(None),
            'OS_NEUTRON_CONFIG_FILES': str(
                plane.folder / 'neutron-rpc-0.conf'
            ),
        },
    )
    try:
        plane.processes.wait_until('neutron-api-2', api.answers)
        yield api
    finally:
        plane.processes.kill('neutron-api-2')


def at_once(apis, method, paths, body):
    """Return the replies to these requests, sent by turns to each API."""
    start = threading.Barrier(len(paths))

    def ask(api, path):
        start.wait()
        reply = api.request(method, path, json=body)
        assert reply.ok or reply.status_code == 409, reply.text
        return reply

    with concurrent.futures.ThreadPoolExecutor(len(paths)) as pool:
        return list(pool.map(ask, itertools.cycle(apis), paths))


def race_for_room(cloud, tenant, apis, ports):
    body = {'port': {'qos_policy_id': tenant.policy(egress=3000)}}
    replies = at_once(apis, 'PUT', ports, body)
    assert sum(reply.ok for reply in replies) == 3
    cloud.settle()
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == 9000


def race_for_a_quota(cloud, tenant, apis, ports):
    """Half of them make a port, and half give one a policy."""
    path = '/v2.0/quotas/tenant'
    cloud.neutron.call('PUT', path, json={'quota': {QUOTA: 35}})
    policy = {'qos_policy_id': tenant.policy(ingress=10)}
    new = {**policy, 'project_id': 'tenant', 'network_id': tenant.network()}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        made = pool.submit(
            at_once, apis, 'POST', 10 * ['/v2.0/ports'], {'port': new}
        )
        replies = (
            at_once(apis, 'PUT', ports[:10], {'port': policy}) + made.result()
        )
    assert sum(reply.ok for reply in replies) == 3
    assert all(reply.ok or 'OverQuota' in reply.text for reply in replies)
    details = cloud.neutron.call('GET', f'{path}/details')['quota']
    assert details[QUOTA]['used'] == 30
    cloud.neutron.call('DELETE', path)
    for reply in filter(None, made.result()):
        cloud.neutron.call(
            'DELETE', f'/v2.0/ports/{reply.json()["port"]["id"]}'
        )


def race(cloud):
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1(a=10_000))
    with Tenant(cloud) as tenant, second_api(cloud.plane) as other:
        ports = [tenant.port() for _ in range(20)]
        for port in ports:
            tenant.bind(port, str(uuid.uuid4()), 'cmp1')
        paths = [f'/v2.0/ports/{port}' for port in ports]
        # Neutron loads its policy at the first request.
        other.call('PUT', paths[0], json={'port': {'name': 'first'}})
        race_for_room(cloud, tenant, [cloud.neutron, other], paths)
        race_for_a_quota(cloud, tenant, [cloud.neutron, other], paths)


def test_on_one_database_server(full_cloud):
    race(full_cloud)


@pytest.mark.long
@pytest.mark.needs(*galera.PROGRAMS)
def test_on_galera():
    with planes.running(galera.OnGalera) as cloud:
        cloud.reset()
        race(cloud)
