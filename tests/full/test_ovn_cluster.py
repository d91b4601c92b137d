"""Two periodic workers on a three-member Raft cluster, over TLS."""

import collections
import concurrent.futures
import itertools
import random
import threading

import pytest

from tests.harness import ovn
from tests.harness.cloud import EGRESS, both, eventually
from tests.harness.ovn import cms_options
from tests.harness.proxy import writes

pytestmark = [
    pytest.mark.long,
    pytest.mark.series,
    pytest.mark.needs(*ovn.PROGRAMS, 'openssl'),
]

HOSTS = [f'cmp{number}' for number in range(6)]
WORKER = 'neutron-periodic'


def keep_changing(cluster, totals, stop):
    """Only raise the totals, so that an older report is a lower one."""
    chooser = random.Random(11)
    for total in itertools.count(1001):
        host = chooser.choice(HOSTS)
        cluster.set(host, cms_options(host, a=total, b=7))
        totals[host] = total
        if stop.wait(0.15):
            return total - 1000


def start_on_a_member_with_old_rows(cloud, cluster):
    """A worker that starts reads every chassis, from this member alone."""
    member, log = cluster.leader(), cloud.plane.processes.log(WORKER)
    before = len(log.read_text())
    cluster.cut_off(member)
    only = {'ovn_sb_connection': cluster.address(member)}
    cloud.plane.reconfigure(WORKER, {'ovn': only})
    refusal = f'southbound database at {cluster.address(member)}'
    try:
        eventually(lambda: refusal in log.read_text()[before:], 180)
    finally:
        # pytest shows it if the test fails. The servers' files are gone then.
        print(cluster.state(member), log.read_text()[before:][-6000:])
    cluster.rejoin(member)


def test_no_older_report_wins_while_servers_fail(full_plane):
    cloud, plane = full_plane, full_plane.plane
    totals = dict.fromkeys(HOSTS, 1000)

    def wanted():
        return {
            ovn.provider(bridge, host): both(total)
            for host in HOSTS
            for bridge, total in (('br-a', totals[host]), ('br-b', 7))
        }

    def let_it_change(times):
        newest = max(totals.values())
        eventually(lambda: max(totals.values()) >= newest + times, 120)

    def catch_up():
        reported = dict(totals)
        for host, total in reported.items():
            name = ovn.provider('br-a', host)
            eventually(lambda n=name, t=total: cloud.totals(n)[EGRESS] >= t)

    with ovn.running(ovn.Cluster) as cluster:
        cloud.reset(cluster.neutron('ovn'))
        plane.launch(WORKER, copy='-2')
        for host in HOSTS:
            cloud.add_hypervisor(host)
            cluster.add(host, cms_options(host, a=1000, b=7), host=host)
        eventually(lambda: cloud.capacity() == wanted())
        second = plane.processes.log(f'{WORKER}-2')
        eventually(lambda: 'Watching the OVN' in second.read_text(), 120)
        cloud.settle()

        stop = threading.Event()
        with (
            cloud.proxy.recording() as requests,
            concurrent.futures.ThreadPoolExecutor() as pool,
        ):
            changes = pool.submit(keep_changing, cluster, totals, stop)
            try:
                leader = cluster.leader()
                cluster.kill(leader)
                let_it_change(20)
                cluster.start(leader)
                catch_up()
                # Each in turn, so that each worker loses its own member.
                for member in cluster.members:
                    cluster.cut_off(member)
                    let_it_change(40)
                    catch_up()
                    cluster.rejoin(member)
                plane.processes.kill(WORKER)
                let_it_change(10)
                catch_up()
                start_on_a_member_with_old_rows(cloud, cluster)
                catch_up()
            finally:
                stop.set()
            assert changes.result() > 100
            eventually(lambda: cloud.capacity() == wanted())
            cloud.settle()

        written = collections.defaultdict(list)
        for request in writes(requests):
            assert request.path.endswith('/inventories'), request
            if request.status == 200:
                total = request.json['inventories'][EGRESS]['total']
                written[request.path].append(total)
        assert len(written) == len(HOSTS)
        for values in written.values():
            assert values == sorted(values)
        for host in HOSTS:
            ovn.wait_for(cloud, host, state='synced', alive=True)
        cloud.kill()
