"""Servers with guarantees are carried over from Open vSwitch to OVN."""

import pytest

from neutron_rp_sync.sandbox import processes
from tests.harness import backends, ovn, status
from tests.harness.allocations import brief
from tests.harness.cloud import EGRESS, PACKETS
from tests.harness.manual import Steps
from tests.harness.servers import HOSTS, KBPS, agent

pytestmark = [pytest.mark.long, pytest.mark.needs(*ovn.PROGRAMS)]


@pytest.fixture
def central(cloud, nova):
    with ovn.running() as central:
        yield central
        cloud.kill()
    cloud.sql('DELETE FROM rp_sync_chassis')
    for name in sorted(cloud.tree(), reverse=True):
        if ovn.CONTROLLER in name:
            cloud.delete_provider(name)
    # They may have cached those by now, and would then fail every boot.
    nova.restart_computes(*HOSTS)


def switch(cloud, central, options):
    """Do what Neutron's own guide to the migration does to the servers."""
    cloud.restart(central.neutron(**options))
    backends.run(
        processes.script('neutron-ovn-db-sync-util'),
        f'--config-file={cloud.plane.folder}/neutron-api.conf',
        '--ovn-neutron_sync_mode=migrate',
        env={'PYTHONPATH': cloud.plane.python_path(None)},
    )


# OVN comes first, so that the servers are deleted while it runs.
def test_the_how_to(central, cloud, options, servers, tenant):
    steps = Steps(
        'how-to.rst', 'Move from OVS to OVN', cloud.plane.client_environment()
    )
    port = tenant.port(egress=8000, packets=10)
    server = servers.boot(port)
    old = [cloud.agent(agent(host))['id'] for host in HOSTS]

    switch(cloud, central, options)
    bridge = ovn.provider('br-a')
    with cloud.proxy.recording() as requests:
        for host in HOSTS:
            offer = f'{ovn.cms_options(host, a=KBPS)},{ovn.RATE}=:1000'
            central.add(host, offer, host=host)
            ovn.wait_for(cloud, host, state='synced')
    # From its very first inventory on.
    path = f'/resource_providers/{cloud.provider(bridge)["uuid"]}/inventories'
    assert {
        each.json['inventories'][EGRESS]['reserved']
        for each in requests
        if each.is_write and each.path == path
    } == {8000}
    cloud.audit(seconds=180)
    assert sorted(cloud.candidates('physnet0')) == [
        bridge,
        ovn.provider('br-a', 'cmp2'),
    ]

    assert 'synced' in steps.next()
    delete = steps.commands[0]
    steps.commands.insert(0, delete)
    for agent_id in old:
        steps.next(AGENT=agent_id)
    for _ in range(2):
        cloud.audit(seconds=180)
    assert steps.next() == 'No finding.\n'
    moved = {bridge: {EGRESS: 8000}, ovn.provider(): {PACKETS: 10}}
    assert servers.held(server) == moved
    steps.next()
    assert steps.commands == []
    assert status.level(cloud) == 'ok'

    servers.migrate(server)
    servers.revert(server)
    assert servers.held(server) == moved
    servers.live_migrate(server)
    assert servers.held(server)[ovn.provider('br-a', 'cmp2')] == {EGRESS: 8000}
    assert tenant.show(port)['binding:vif_type'] == 'ovs'
    assert brief(cloud) == []
