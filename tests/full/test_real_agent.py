"""From a real agent's ini file to a running port."""

import pathlib

import pytest

from neutron_rp_sync.sandbox.agents import OVS
from tests.harness import switches
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    PACKETS,
    TEN_G,
    both,
    eventually,
)
from tests.harness.tenant import Tenant

# The manual's worked example.
AGENT_INI = (
    pathlib.Path(__file__).parents[2]
    / 'doc/source/examples/openvswitch_agent.ini'
)


@pytest.mark.needs('ovs-vswitchd', root=True)
def test_a_guaranteed_port_binds_and_follows_its_rule(full_cloud):
    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    agent = {'host': 'cmp1', 'agent_type': OVS}
    with switches.ovs_agent(cloud.plane.rabbitmq.url, AGENT_INI) as ovs:
        ovs.processes.wait_until(
            'agent',
            lambda: (cloud.sync(agent) or {}).get('resources_synced'),
            90,
        )
        assert cloud.agent(agent)['resources_synced'] is True
        assert cloud.capacity() == {
            AGENT_RP: {PACKETS: 5000},
            BR_A: both(TEN_G),
        }

        with Tenant(cloud) as tenant:
            policy = tenant.policy(egress=1000, packets=100)
            port = tenant.port(fields={'qos_policy_id': policy})
            bound = tenant.schedule(port, 'cmp1')
            ovs.run('ovs-vsctl', 'add-port', 'br-a', 'uplink')
            ovs.plug(bound)
            eventually(lambda: ovs.list_min_rates() == [1_000_000])
            assert tenant.set_rule(policy, 'egress', 3000).ok
            eventually(lambda: ovs.list_min_rates() == [3_000_000])
    assert bound['binding:vif_type'] == 'ovs'
    assert set(bound['binding:profile']['allocation'].values()) == {
        cloud.provider(name)['uuid'] for name in (AGENT_RP, BR_A)
    }
