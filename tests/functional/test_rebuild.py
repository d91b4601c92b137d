"""Placement is rebuilt while a scheduler keeps asking and allocating."""

import collections
import concurrent.futures
import threading
import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import fleet
from tests.harness.cloud import EGRESS, eventually

HOSTS = fleet.names(4)


def schedule(cloud, done):
    """Take whatever is offered, and return how much of each provider."""
    taken = collections.Counter()
    query = {'resources1': f'{EGRESS}:500'}
    owner = {'project_id': 'p', 'user_id': 'u', 'consumer_generation': None}
    while True:
        is_last = done.is_set()
        found = cloud.placement.call(
            'GET', '/allocation_candidates', params=query
        )
        for request in found['allocation_requests']:
            path = f'/allocations/{uuid.uuid4()}'
            if cloud.placement.request('PUT', path, json=request | owner).ok:
                taken.update(dict.fromkeys(request['allocations'], 500))
        if is_last and not found['allocation_requests']:
            return taken


@pytest.mark.long
@pytest.mark.parametrize('by', ['resync', 'audit', 'restart'])
def test_no_provider_is_ever_oversold(cloud, tenant, run, by):
    states = [agents.ovs(host, {'br-a': 10_000}) for host in HOSTS]
    bridges = []
    for host, state in zip(HOSTS, states, strict=True):
        cloud.add_hypervisor(host)
        cloud.report(state)
        bridges.append(cloud.provider(f'{host}:{agents.OVS}:br-a')['uuid'])
        for amount in (5000, 3000):
            server = cloud.allocate(f'{host}:{agents.OVS}:br-a', amount)
            tenant.bind(tenant.port(egress=amount), server, host, bridges[-1])
    cloud.wipe_placement()

    done = threading.Event()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        scheduler = pool.submit(schedule, cloud, done)
        try:
            for host in HOSTS:
                cloud.add_hypervisor(host)
            if by == 'resync':
                run('resync --all --wait')
            for state in states if by == 'restart' else ():
                cloud.heartbeat(agents.restarted(state))
            cloud.audit()
            eventually(lambda: len(cloud.capacity()) == len(HOSTS))
            cloud.audit()
        finally:
            done.set()
    assert scheduler.result() == dict.fromkeys(bridges, 2000)
