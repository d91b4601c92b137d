"""The manual's commands that need no Nova run as written, and do as said."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import manual
from tests.harness.cloud import BR_A, BR_B, TEN_G, amend, both, cmp1
from tests.harness.tenant import Tenant

pytestmark = pytest.mark.long

NIC = agents.sriov('cmp1', {'ens5f0': TEN_G})
CMP2 = agents.ovs('cmp2', {'br-a': 5})


@pytest.fixture
def follow(cloud):
    """Start on some sections. At the end, all their commands must have run."""

    def follow(page, *titles):
        environment = cloud.plane.client_environment()
        started.append(manual.Steps(page, titles, environment))
        return started[-1]

    started = []
    yield follow
    assert [each.commands for each in started if each.commands] == []


def test_from_an_alarm_to_its_cure(cloud, synced, follow, tmp_path):
    cloud.report(CMP2)
    cloud.audit()
    steps = follow(
        'how-to.rst',
        'See whether all is well',
        'Find out why an agent is not synced',
        'Find out what changed, and who did it',
        'Resync a fleet',
        'Alert with Nagios or Icinga',
        'Alert with Prometheus',
    )
    assert 'CRITICAL' in steps.next()
    assert 'cmp2' in steps.next()
    assert 'hypervisor_not_found' in steps.next(AGENT='cmp2')
    cloud.add_hypervisor('cmp2')
    assert 'synced' in steps.next(AGENT='cmp2')
    assert 'egress: none -> 10' in steps.next()

    cloud.delete_provider(f'cmp2:{agents.OVS}:br-a')
    assert 'create the provider' in steps.next()
    steps.next()
    assert cloud.totals(f'cmp2:{agents.OVS}:br-a') == both(5)

    cloud.audit()
    assert steps.next().startswith('OK: ')
    steps.next(cwd=tmp_path)
    (written,) = tmp_path.iterdir()
    assert written.suffix == '.prom'
    assert '\nneutron_rp_sync_level 0\n' in written.read_text()


def test_capacity_and_usage(cloud, synced, follow):
    cloud.report(NIC)
    assert BR_A in follow('configure.rst', 'The agents').next()
    steps = follow(
        'how-to.rst',
        'Explain "No valid host"',
        'Plan capacity',
        'Find out who uses the bandwidth',
    )
    with Tenant(cloud, 32 * 'a') as tenant:
        port = tenant.port(egress=1000)
        assert BR_A in steps.next(PORT=port)
        tenant.schedule(port, 'cmp1')
        assert 'physnet2' in steps.next()
        assert 'cmp1' in steps.next()
        assert '1 Mbit/s' in steps.next()
        assert 'physnet0' in steps.next(PROJECT=tenant.project_id)


@pytest.mark.neutron({'rp_sync': {'audit_interval': 0}})
def test_the_previews_of_a_switch_and_of_going_back(cloud, synced, follow):
    cloud.delete_provider(BR_A)
    steps = follow('install.rst', 'Switch from the in-tree plugin')
    assert 'create the provider' in steps.next()
    assert 'nothing to repair' in steps.next()
    assert not cloud.provider(BR_A)

    cloud.allocate(BR_B, 5)
    cloud.report(cmp1(b=None))
    cloud.add_hypervisor('cmp2.example.org')
    cloud.report(amend(CMP2, hypervisors={'br-a': 'cmp2.example.org'}))
    cloud.openstack('network', 'agent', 'provider', 'set', BR_A, '--disable')
    steps = follow('install.rst', 'Go back to the in-tree plugin')
    assert steps.next() == 'cmp2 cmp2.example.org\n'
    assert 'cmp1' in steps.next()
    assert 'br-a' in steps.next()
