"""What one server's repair costs the database."""

import uuid

import pytest

from tests.harness import fleet, many_ports
from tests.harness.cloud import BR_A, cmp1
from tests.harness.tenant import Tenant


@pytest.mark.long
def test_the_rows_of_a_repair_do_not_grow_with_the_ports(full_cloud):
    cloud, server = full_cloud, str(uuid.uuid4())
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    with Tenant(cloud) as tenant:
        bridge = cloud.provider(BR_A)['uuid']
        tenant.bind(tenant.port(egress=4000), server, 'cmp1', bridge)
        network, hosts, rows = tenant.network(), fleet.names(100), []
        kinds = [(network, tenant.policy(egress=1), 1)]
        try:
            for more in (hosts[:10], hosts[10:]):
                many_ports.insert_ports(cloud, dict.fromkeys(more), kinds)
                rows.append(many_ports.rows_of_a_look(cloud, server))
        finally:
            many_ports.delete_ports(cloud, network)
    print(rows)
    assert rows[1] <= rows[0] + 10 < 200
