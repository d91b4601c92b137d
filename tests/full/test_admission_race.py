"""Twenty requests race for the last room, on two Neutron servers."""

import concurrent.futures
import contextlib
import threading
import uuid

import pytest

from neutron_rp_sync.sandbox import processes
from neutron_rp_sync.sandbox.plane import Service
from tests.harness import galera, planes, uwsgi
from tests.harness.cloud import BR_A, EGRESS, cmp1
from tests.harness.tenant import Tenant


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


def race(cloud):
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1(a=10_000))
    with Tenant(cloud) as tenant, second_api(cloud.plane) as other:
        ports = [tenant.port() for _ in range(20)]
        for port in ports:
            tenant.bind(port, str(uuid.uuid4()), 'cmp1')
        body = {'port': {'qos_policy_id': tenant.policy(egress=3000)}}
        # Neutron loads its policy at the first request.
        other.call(
            'PUT', f'/v2.0/ports/{ports[0]}', json={'port': {'name': 'first'}}
        )
        start = threading.Barrier(len(ports))

        def ask(api, port):
            start.wait()
            return api.request('PUT', f'/v2.0/ports/{port}', json=body)

        with concurrent.futures.ThreadPoolExecutor(len(ports)) as pool:
            replies = list(pool.map(ask, 10 * [cloud.neutron, other], ports))
        answers = sorted(reply.status_code for reply in replies)
        assert answers == 3 * [200] + 17 * [409], [
            r.text for r in replies if r.status_code not in (200, 409)
        ]
        cloud.settle()
        assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == 9000


def test_on_one_database_server(full_cloud):
    race(full_cloud)


@pytest.mark.long
@pytest.mark.needs(*galera.PROGRAMS)
def test_on_galera():
    with planes.running(galera.OnGalera) as cloud:
        cloud.reset()
        race(cloud)
