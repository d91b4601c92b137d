"""Each command of how-to.rst runs as written, and does what it says."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import manual
from tests.harness.cloud import BR_A, TEN_G, both, cmp1
from tests.harness.tenant import Tenant

NIC = agents.sriov('cmp1', {'ens5f0': TEN_G})
NIC_RP = f'cmp1:{agents.SRIOV}:ens5f0'
CMP2 = agents.ovs('cmp2', {'br-a': 5})


@pytest.mark.long
def test_the_page_from_top_to_bottom(cloud, synced, tmp_path):
    steps = manual.Steps('how-to.rst', None, cloud.plane.client_environment())
    cloud.report(NIC)
    cloud.report(CMP2)
    cloud.audit()

    assert 'CRITICAL' in steps.next()
    assert 'cmp2' in steps.next()
    assert 'hypervisor_not_found' in steps.next(AGENT='cmp2')
    cloud.add_hypervisor('cmp2')
    assert 'synced' in steps.next(AGENT='cmp2')
    assert 'egress: none -> 10' in steps.next()

    tenant = Tenant(cloud)
    assert BR_A in steps.next(PORT=tenant.port(egress=1000))
    tenant.clean_up()
    assert 'physnet0' in steps.next(UUID=cloud.provider(BR_A)['uuid'])
    assert 'physnet2' in steps.next()
    assert 'cmp2' in steps.next()
    assert 'physnet' not in steps.next()
    assert 'physnet' not in steps.next(PROJECT=32 * 'a')

    were_open = cloud.list_open()
    steps.next()
    assert cloud.list_open() == were_open - {NIC_RP}
    steps.next()
    assert cloud.list_open() == {f'cmp2:{agents.OVS}:br-a'}
    assert 'CRC errors' in steps.next()
    steps.next()
    assert cloud.list_open() == were_open

    for state in (cmp1(), NIC):
        cloud.delete_agent(state)
    cloud.settle()
    tree = cloud.tree()
    assert 'would be deleted' in steps.next()
    assert cloud.tree() == tree
    steps.next()
    assert {name[:4] for name in cloud.tree()} == {'cmp2'}

    cloud.delete_provider(f'cmp2:{agents.OVS}:br-a')
    assert 'create the provider' in steps.next()
    steps.next()
    assert cloud.capacity() == {f'cmp2:{agents.OVS}:br-a': both(5)}

    cloud.audit()
    assert steps.next().startswith('OK: ')
    assert steps.commands.pop(0).startswith('cd ')
    steps.next(cwd=tmp_path)
    (written,) = tmp_path.iterdir()
    assert written.suffix == '.prom'
    assert '\nneutron_rp_sync_level 0\n' in written.read_text()
    assert steps.commands == []
