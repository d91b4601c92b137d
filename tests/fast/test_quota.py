"""The quotas of guarantees, through Neutron's own quota API."""

import re

import pytest

from neutron_rp_sync.admission import quota
from tests.harness import proxy
from tests.harness.cloud import BR_A, EGRESS
from tests.harness.tenant import Tenant

pytestmark = [pytest.mark.series, pytest.mark.stepped]

OUT, IN, RATE = (
    'guaranteed_egress_kbps',
    'guaranteed_ingress_kbps',
    'guaranteed_kpps',
)


def limit(cloud, project='tenant', **limits):
    body = {'quota': {'force': True, **limits}}
    cloud.neutron.call('PUT', f'/v2.0/quotas/{project}', json=body)


def used(cloud, project='tenant'):
    found = cloud.neutron.call('GET', f'/v2.0/quotas/{project}/details')
    return [found['quota'][name]['used'] for name in (OUT, IN, RATE)]


def over(reply):
    """Name the quotas for which a request was refused."""
    error = reply.json()['NeutronError']
    assert (reply.status_code, error['type']) == (409, 'OverQuota')
    return [name for name in (OUT, IN, RATE) if name in error['message']]


@pytest.mark.smoke
def test_a_new_port_and_a_bulk(cloud, guests, tenant):
    limit(cloud, **{OUT: 10, RATE: 4})
    gold = tenant.policy(egress=4, ingress=9, packets_in=1, packets_out=1)
    own = {'network_id': tenant.network(), 'qos_policy_id': gold}
    inherited = {'network_id': tenant.network(qos_policy_id=gold)}
    assert over(guests.call('POST', 'ports', ports=[own] * 3)) == [OUT, RATE]
    assert used(cloud) == [0, 0, 0]
    assert guests.call('POST', 'ports', ports=[own, inherited]).ok
    assert used(cloud) == [8, 18, 4]
    for fields in own, inherited:
        assert over(guests.call('POST', 'ports', port=fields)) == [OUT, RATE]
    exact = {**own, 'qos_policy_id': tenant.policy(egress=2)}
    assert guests.call('POST', 'ports', port=exact).ok


def test_a_port_s_policy_and_owner(cloud, guests, tenant):
    limit(cloud, **{OUT: 5})
    network = tenant.network(qos_policy_id=tenant.policy(egress=6))
    port = tenant.port(fields={'network_id': network}, egress=5)
    bigger = tenant.policy(egress=6)
    assert over(guests.put('port', port, qos_policy_id=bigger)) == [OUT]
    assert over(guests.put('port', port, qos_policy_id=None)) == [OUT]
    fields = {'network_id': network, 'device_owner': 'network:dhcp'}
    dhcp = tenant.port(fields=fields)
    assert over(guests.put('port', dhcp, device_owner='')) == [OUT]
    assert over(tenant.try_bind(dhcp, device_owner='compute:nova')) == [OUT]
    assert used(cloud) == [5, 0, 0]
    # To Neutron, this owner is not one of its own.
    fields['device_owner'] = 'Network:dhcp'
    assert over(guests.call('POST', 'ports', port=fields)) == [OUT]


def test_a_network_and_a_rule_charge_each_port_s_project(
    cloud, guests, tenant
):
    network, policy = tenant.network(shared=True), tenant.policy(egress=2)
    other = Tenant(cloud, 'other')
    for owner in tenant, other, other:
        owner.port(fields={'network_id': network})
    limit(cloud, 'other', **{OUT: 3, RATE: 0})
    assert over(guests.put('network', network, qos_policy_id=policy)) == [OUT]
    limit(cloud, 'other', **{OUT: 4})
    assert guests.put('network', network, qos_policy_id=policy).ok
    assert over(tenant.set_rule(policy, 'egress', 3)) == [OUT]
    assert over(tenant.set_rule(policy, 'packets', 1)) == [RATE]
    assert tenant.set_rule(policy, 'ingress', 3).ok
    assert (used(cloud), used(cloud, 'other')) == ([2, 3, 0], [4, 6, 0])
    logged = re.findall(
        'project (.*) would exceed its quota of (.*)', cloud.log()
    )
    assert logged == [("'other'", name) for name in (OUT, OUT, RATE)]


def test_a_refused_swap_claims_nothing(cloud, guests, tenant):
    port = tenant.port(egress=5)
    server = guests.boot(port, allocated={EGRESS: 5})
    limit(cloud, **{OUT: 5})
    bigger = tenant.policy(egress=6)
    with cloud.proxy.recording() as requests:
        assert over(guests.put('port', port, qos_policy_id=bigger)) == [OUT]
    assert proxy.writes(requests) == []
    assert guests.held(server) == {BR_A: {EGRESS: 5}}


def test_a_project_that_is_over_can_boot_move_and_shrink(
    cloud, guests, tenant
):
    routed = Tenant(cloud, subnets=True)
    policy = tenant.policy(egress=9)
    network = routed.network(qos_policy_id=policy)
    port = tenant.port(fields={'network_id': network})
    limit(cloud, **{OUT: 1})
    guests.boot(port, allocated={EGRESS: 9})
    assert tenant.set_rule(policy, 'egress', 8).ok
    assert guests.give(port, egress=7, ingress=5) == 200
    assert tenant.try_bind(port, 'cmp2').ok
    tenant.port(fields={'network_id': network, 'device_owner': 'network:dhcp'})
    (subnet,) = tenant.show(port)['fixed_ips']
    path = f'routers/{tenant.create("routers", "router")}/add_router_interface'
    assert guests.call('PUT', path, subnet_id=subnet['subnet_id']).ok
    assert used(cloud) == [7, 5, 0]


@pytest.mark.neutron({'QUOTAS': {'quota_guaranteed_kpps': 1}})
def test_a_default_and_a_usage_past_32_bits(cloud, tenant):
    most = 2**31 - 1
    for _ in range(3):
        tenant.port(egress=most)
    assert used(cloud) == [3 * most, 0, 0]
    assert over(tenant.set_rule(_policy_of_one(cloud), 'packets', 2)) == [RATE]


def _policy_of_one(cloud):
    return cloud.sql('SELECT policy_id FROM qos_port_policy_bindings')[0][0]


def test_what_a_port_pays_with_no_limit(cloud, tenant, monkeypatch):
    def count(**fields):
        with cloud.watching_sql() as statements:
            tenant.port(fields={'network_id': network, **fields})
        return len(statements)

    def compare():
        return [count(), count(qos_policy_id=policy)]

    network, policy = tenant.network(), tenant.policy(egress=1)
    compare()
    plain, guaranteed = compare()
    monkeypatch.setattr(quota, 'check_new_port', lambda *args: None)
    assert compare() == [plain, guaranteed - 1]


@pytest.mark.smoke
def test_the_client(cloud, guests, run, tenant):
    """The full plane has the commands that need Keystone."""
    tenant.schedule(tenant.port(egress=4000), 'cmp1')
    Tenant(cloud, 'other').schedule(
        Tenant(cloud, 'other').port(egress=1), 'cmp1'
    )
    limit(cloud, **{OUT: 5000})
    assert run.column('Limit', 'usage list') == [None, 5000]
    typo = 'quota', 'set', '--guaranteed-kpps', '1G', 'tenant'
    assert 'no unit' in cloud.openstack(*typo, status=2).stderr
