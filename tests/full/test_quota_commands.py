"""The quota commands, which look a project up in Keystone."""

from importlib import metadata

import pytest

from tests.harness.cloud import cmp1
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

OUT, RATE = 'guaranteed_egress_kbps', 'guaranteed_kpps'
# In client 7.1, "quota show --network --usage" fails with any Neutron.
SHOWS_USAGE = not metadata.version('python-openstackclient').startswith('7.1.')


@pytest.mark.long
@pytest.mark.series
def test_the_quota_commands(full_cloud):
    def show(*flags):
        rows = cloud.openstack_json(
            'quota', 'show', '--network', *flags, 'member'
        )
        return {row.pop('Resource'): list(row.values()) for row in rows}

    def set_quota(*flags, status=0):
        return cloud.openstack('quota', 'set', *flags, 'member', status=status)

    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    path = '/v3/projects?name=member'
    (project,) = cloud.plane.keystone.call('GET', path)['projects']
    with Tenant(cloud, project['id']) as tenant:
        tenant.schedule(tenant.port(egress=4000), 'cmp1')
        # MariaDB ignores letter case, and Neutron does not.
        network = tenant.network(qos_policy_id=tenant.policy(packets=3))
        for owner in 'network:dhcp', 'Network:dhcp':
            tenant.port(fields={'network_id': network, 'device_owner': owner})
        set_quota('--guaranteed-egress-kbps', ' 5000', '--ports', '9')
        shown = show()
        assert [shown[OUT], shown[RATE], shown['ports']] == [[5000], [-1], [9]]
        if SHOWS_USAGE:
            shown = show('--usage')
            assert [shown[OUT], shown[RATE]] == [[5000, 4000, 0], [-1, 3, 0]]
        assert '| 4 Mbit/s | 5 Mbit/s |' in Shell(cloud).words('usage list')
        assert (
            cloud.openstack_json('quota', 'list', '--network')[0]['Ports'] == 9
        )
        refused = set_quota('--guaranteed-egress-kbps', '1', status=1)
        assert 'already used 4000' in refused.stderr
        set_quota('--guaranteed-egress-kbps', '1', '--force')
        assert show()[OUT] == [1]
    cloud.openstack('quota', 'delete', '--network', 'member')
    assert show()[OUT] == [-1]
