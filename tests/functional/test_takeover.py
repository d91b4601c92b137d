"""The plugin takes the QoS plugin's place, and gives it back."""

import pytest

from tests.harness import allocations
from tests.harness.cloud import BR_A, EGRESS, IN_TREE

pytestmark = pytest.mark.series


@pytest.mark.parametrize(
    'plugins',
    [pytest.param('qos,rp_sync', marks=pytest.mark.long), 'rp_sync,qos'],
)
def test_there_and_back(cloud, tenant, synced, plugins):
    cloud.configure({'DEFAULT': {'service_plugins': plugins}})
    policy = tenant.policy(egress=5000)
    port = tenant.port(
        fields={'network_id': tenant.network(qos_policy_id=policy)}
    )
    server = tenant.schedule(port, 'cmp1')['device_id']

    def held():
        uuid = cloud.provider(BR_A)['uuid']
        return allocations.resources(cloud, server).get(uuid, {}).get(EGRESS)

    # The QoS plugin's callback would free it all, and its rules answer 501.
    tenant.update(port, qos_policy_id=None)
    assert held() == 5000
    assert tenant.set_rule(policy, 'egress', 6000).ok
    assert held() == 6000
    own = tenant.policy(egress=2000)
    tenant.update(port, qos_policy_id=own)
    assert held() == 2000

    # It finds the provider only if the profile has the new group's ID.
    cloud.restart(IN_TREE)
    tenant.update(port, qos_policy_id=tenant.policy(egress=3000))
    assert held() == 3000
