"""ML2/OVN writes its own providers, with the client that it finds on us."""

import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import ports, switches
from tests.harness.cloud import PROVIDERS, SYNCS, both, eventually

BRIDGE = 'cmp1:OVN Controller agent:br-a'


def cms_options(total):
    return (
        'other_config:ovn-cms-options="'
        f'resource_provider_bandwidths=br-a:{total}:{total},'
        'resource_provider_hypervisors=br-a:cmp1"'
    )


@pytest.mark.needs('ovn-northd')
@pytest.mark.parametrize('drivers', ['ovn', 'ovn,sriovnicswitch'])
def test_a_chassis_reports_its_bandwidth_and_binds_a_port(full_plane, drivers):
    cloud = full_plane
    chassis = str(uuid.uuid4())
    with switches.ovn() as (connections, sbctl):
        cloud.reset(
            {
                'ovn': connections,
                'ml2': {
                    'mechanism_drivers': drivers,
                    'type_drivers': 'local,vlan,geneve',
                },
                'ml2_type_geneve': {'max_header_size': 38},
            }
        )
        cloud.add_hypervisor('cmp1')
        sbctl(
            *('--id=@encap', 'create', 'Encap', 'type=geneve', 'ip=127.0.0.1'),
            f'chassis_name={chassis}',
            *('--', '--id=@chassis', 'create', 'Chassis', 'encaps=@encap'),
            f'name={chassis}',
            'hostname=cmp1',
            'other_config:ovn-bridge-mappings="physnet0:br-a"',
            cms_options(5000),
            *('--', 'create', 'Chassis_Private', 'chassis=@chassis'),
            f'name={chassis}',
        )
        eventually(lambda: cloud.capacity() == {BRIDGE: both(5000)})
        sbctl('set', 'Chassis', chassis, cms_options(7000))
        eventually(lambda: cloud.capacity() == {BRIDGE: both(7000)})

        port = ports.guaranteed(cloud, kbps=6000)
        bound = ports.bind(cloud, port, 'cmp1', ports.schedule(cloud, port))
        assert bound['binding:vif_type'] == 'ovs'
        cloud.neutron.call('DELETE', f'/v2.0/ports/{port["id"]}')

        cloud.heartbeat(agents.sriov('cmp1', {'ens1': 9}))
        cloud.audit()
        nic = {f'cmp1:{agents.SRIOV}:ens1': both(9)} if ',' in drivers else {}
        assert cloud.capacity() == {BRIDGE: both(7000), **nic}
        syncs = cloud.neutron.call('GET', SYNCS)['agent_resource_syncs']
        assert [sync['state'] for sync in syncs] == ['synced'] * len(nic)
        assert 'OVN' not in cloud.neutron.request('GET', PROVIDERS).text
        shown = cloud.openstack_json('network', 'agent', 'show', chassis)
        assert 'sync_state' not in shown
        cloud.kill()
