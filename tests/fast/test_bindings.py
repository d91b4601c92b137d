"""python-neutronclient's own Client, with the methods that we add to it."""

import pytest
from keystoneauth1 import session, token_endpoint
from neutronclient.common import exceptions
from neutronclient.v2_0 import client

from tests.harness.cloud import BR_A, BR_B, TEN_G, both, cmp1
from tests.harness.tenant import Tenant

pytestmark = [
    pytest.mark.smoke,
    pytest.mark.filterwarnings('ignore::DeprecationWarning'),
]


@pytest.fixture
def neutron(cloud):
    token = cloud.neutron.http.headers.get('X-Auth-Token', 'admin')
    auth = token_endpoint.Token(cloud.neutron.url, token)
    return client.Client(session=session.Session(auth=auth))


def test_syncs(cloud, neutron, synced):
    agent_id = synced['id']
    assert neutron.list_agent_resource_syncs(host='cmp1') == {
        'agent_resource_syncs': [synced]
    }
    assert neutron.show_agent_resource_sync(agent_id) == {
        'agent_resource_sync': synced
    }
    cloud.write(BR_A, 'inventories', {})
    (change,) = neutron.show_agent_resource_sync_plan(agent_id)['changes']
    assert change['provider_name'] == BR_A

    asked = neutron.update_agent_resource_sync_resync(agent_id)
    assert asked['agent_resource_sync']['trigger'] == 'manual'
    cloud.settle()
    assert cloud.totals(BR_A) == both(TEN_G)


def test_providers(cloud, neutron, synced):
    cloud.report(cmp1(b=None))
    found = neutron.list_agent_resource_providers(orphaned=True)
    (orphan,) = found['agent_resource_providers']
    shown = neutron.show_agent_resource_provider(orphan['id'])
    assert shown['agent_resource_provider']['name'] == BR_B

    neutron.delete_agent_resource_provider(orphan['id'])
    assert cloud.provider(BR_B) is None
    for delete in (
        neutron.delete_agent_resource_provider,
        neutron.update_agent_resource_provider_force_prune,
    ):
        with pytest.raises(exceptions.Conflict):
            delete(cloud.provider(BR_A)['uuid'])


def test_the_daily_questions(cloud, neutron, synced):
    bridge = cloud.provider(BR_B)['uuid']
    body = {'agent_resource_provider': {'disabled': True}}
    neutron.update_agent_resource_provider(bridge, body)
    cloud.settle()
    cloud.audit()
    assert cloud.candidates('physnet1') == []

    shown = neutron.show_agent_resource_status_report('cloud')
    listed = neutron.list_agent_resource_status_reports()
    for status in (
        shown['agent_resource_status_report'],
        *listed['agent_resource_status_reports'],
    ):
        assert (status['level'], status['disabled_providers']) == ('ok', 1)
    assert neutron.list_agent_resource_metrics(
        id='neutron_rp_sync_level', fields='samples'
    ) == {
        'agent_resource_metrics': [{'samples': [{'labels': {}, 'value': 0}]}]
    }
    assert neutron.list_agent_resource_events(
        action='disable', fields='provider_id'
    ) == {'agent_resource_events': [{'provider_id': bridge}]}
    assert neutron.list_agent_resource_capacities(
        free=0, fields='physnet'
    ) == {'agent_resource_capacities': [{'physnet': 'physnet1'}] * 2}
    tenant = Tenant(cloud)
    fit = neutron.show_agent_resource_fit(tenant.port('physnet1', egress=5))
    tenant.schedule(tenant.port(egress=7), 'cmp1')
    used = neutron.list_agent_resource_usages(fields='guaranteed')
    tenant.clean_up()
    assert used == {'agent_resource_usages': [{'guaranteed': 7}]}
    assert fit['agent_resource_fit']['reason']['code'] == 'disabled'
