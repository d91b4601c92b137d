"""``capacity list`` and ``capacity fit``, against Placement's own answers."""

import collections
import random

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import (
    BR_A,
    BR_B,
    EGRESS,
    INGRESS,
    PROVIDERS,
    TEN_G,
    amend,
    cmp1,
)
from tests.harness.tenant import Tenant

CAPACITIES = '/v2.0/agent-resource-capacities'
FITS = '/v2.0/agent-resource-fits'


@pytest.fixture
def port(cloud):
    tenant = Tenant(cloud)

    def make(kbps=None, kpps=None, physnet='physnet0', vnic='normal', **more):
        amounts = {'egress': kbps, 'packets': kpps}
        made = tenant.port(
            physnet,
            {'binding:vnic_type': vnic, **more},
            **{k: v for k, v in amounts.items() if v is not None},
        )
        return tenant.show(made)

    yield make
    tenant.clean_up()


def fit(cloud, port):
    reply = cloud.neutron.call('GET', f'{FITS}/{port["id"]}')
    return reply['agent_resource_fit']


def disable(cloud, name, reason=None):
    fields = {'disabled': True, 'disabled_reason': reason}
    cloud.neutron.call(
        'PUT',
        f'{PROVIDERS}/{cloud.provider(name)["uuid"]}',
        json={'agent_resource_provider': fields},
    )
    cloud.settle()


def build_fleet(cloud, dice, size):
    for number in range(size):
        host = f'h{number}'
        cloud.add_hypervisor(host)
        # A host with no free memory is not in the snapshot's first answer.
        cloud.write(host, 'inventories', {'MEMORY_MB': {'total': 8}})
        cloud.allocate(host, dice.choice([1, 8]), 'MEMORY_MB')
        defaults = {
            'allocation_ratio': dice.choice([1.0, 1.0, 0.7, 1.1, 2.5]),
            'reserved': dice.choice([0, 0, 15]),
            'min_unit': dice.choice([1, 1, 20]),
            'max_unit': dice.choice([10**6, 10**6, 60]),
            'step_size': dice.choice([1, 1, 10]),
        }
        sizes = [dice.choice([40, 100, 333]) for _ in range(5)]
        for state in (
            agents.ovs(
                host,
                dict(zip(['br-a', 'br-b'], sizes, strict=False)),
                tunnel=dice.choice([None, 50]),
                packet_rate=dice.choice([None, 10, 90]),
            ),
            agents.sriov(host, {f'ens{n}': sizes[n + 2] for n in range(3)}),
        )[: dice.choice([1, 2])]:
            cloud.report(amend(state, inventory_defaults=defaults))
    for name, totals in cloud.capacity().items():
        for resource_class, total in totals.items():
            amount = dice.choice([20, 40, total])
            if dice.random() < 0.6:
                cloud.try_allocate(name, amount, resource_class)
        if dice.random() < 0.2:
            disable(cloud, name)


def read_singly(cloud):
    """Yield each class of each provider, by Placement's own arithmetic."""
    for name, provider in cloud.tree().items():
        used = cloud.read(name, 'usages')
        for resource_class, held in provider['inventories'].items():
            usable = held['total'] - held['reserved']
            capacity = int(usable * held['allocation_ratio'])
            figures = held['total'], capacity, used[resource_class]
            yield name, provider['traits'], resource_class, figures


def sums(readings, by_host):
    groups = collections.defaultdict(list)
    for name, traits, resource_class, (_, capacity, used) in readings:
        host, agent_type, *device = name.split(':')
        physnet = next(
            (t[15:].lower() for t in traits if 'CUSTOM_PHYSNET_' in t), None
        )
        kind = 'physnet' if physnet else 'tunnel' if device else 'packet_rate'
        key = kind, physnet, agent_type, resource_class, by_host and host
        groups[key].append((capacity, used, max(capacity - used, 0), host))
    return {
        key: (
            *(sum(each[n] for each in group) for n in range(3)),
            max(each[2] for each in group),
            len({each[3] for each in group if each[0]}),
        )
        for key, group in groups.items()
    }


def placements_hosts(cloud, port):
    groups = port['resource_request']['request_groups']
    query = {
        'group_policy': 'none',
        'same_subtree': ','.join(f'_{n}' for n in range(len(groups))),
    }
    for n, group in enumerate(groups):
        ((name, amount),) = group['resources'].items()
        query[f'resources_{n}'] = f'{name}:{amount}'
        query[f'required_{n}'] = ','.join(group['required'])
        for trait in group['required']:
            cloud.placement.call('PUT', f'/traits/{trait}')
    found = cloud.placement.call('GET', '/allocation_candidates', params=query)
    roots = {
        found['provider_summaries'][provider]['root_provider_uuid']
        for candidate in found['allocation_requests']
        for provider in candidate['allocations']
    }
    return sorted(
        cloud.placement.call('GET', f'/resource_providers/{root}')['name']
        for root in roots
    )


@pytest.mark.parametrize(
    ('seed', 'size'),
    [
        (0, 2),
        *(pytest.param(n, 5, marks=pytest.mark.long) for n in range(1, 4)),
    ],
)
def test_any_fleet_agrees_with_placement(cloud, port, seed, size):
    dice = random.Random(seed)
    build_fleet(cloud, dice, size)
    readings = list(read_singly(cloud))

    for by_host in (False, True):
        rows = cloud.neutron.call(
            'GET', CAPACITIES, params={'by_host': by_host, 'all_pages': True}
        )['agent_resource_capacities']
        names = 'kind', 'physnet', 'agent_type', 'resource_class'
        figures = 'capacity', 'used', 'free', 'largest_free', 'hosts'
        assert {
            (*map(row.get, names), by_host and row['host']): tuple(
                map(row.get, figures)
            )
            for row in rows
        } == sums(readings, by_host)

    listed = cloud.neutron.call('GET', PROVIDERS)['agent_resource_providers']
    assert {
        (provider['name'], name): (it['total'], it['capacity'], it['used'])
        for provider in listed
        for name, it in provider['resources'].items()
    } == {(name, each): figures for name, _, each, figures in readings}

    fits = set()
    asked = [
        (20, None),
        (900, None),
        (20, 20),
        (300, None),
        (45, None),
        (70, 5),
    ]
    for kbps, kpps in asked[: size + 1]:
        physnet, vnic = dice.choice(
            [('physnet0', 'normal')] * 2
            + [('physnet1', 'normal'), ('physnet2', 'direct')]
        )
        made = port(kbps, kpps if vnic == 'normal' else None, physnet, vnic)
        answer = fit(cloud, made)
        hosts = [each['host'] for each in answer['hosts']]
        assert hosts == placements_hosts(cloud, made)
        assert bool(answer['reason']) != bool(hosts)
        assert hosts or answer['reason']['code'] != 'changed'
        fits.add(bool(hosts))
    assert fits == {True, False}, 'this seed shows too little'


@pytest.fixture
def why(cloud, port, synced):
    """Say why a port does not fit: the code, the closest host, the message."""

    def why(*amounts, **options):
        answer = fit(cloud, port(*amounts, **options))
        assert answer['hosts'] == []
        reason = answer['reason']
        return reason['code'], reason['closest_host'], reason['message']

    return why


class TestReasons:
    def test_physnet(self, cloud, why):
        cloud.placement.request('DELETE', '/traits/CUSTOM_PHYSNET_PHYSNET3')
        code, _, message = why(5, physnet='physnet3')
        assert code == 'physnet'
        assert "'physnet3'. There is some on 'physnet0', 'physnet1'" in message

    @pytest.mark.long
    def test_amount_of_packets(self, cloud, why):
        assert why(None, 20)[0] == 'amount'
        assert 'offers no NET_PACKET_RATE' in why(5, 20)[2]
        cloud.report(cmp1(packet_rate=10))
        assert '10 kpps free' in why(5, 20)[2]

    def test_disabled(self, cloud, why):
        cloud.allocate(BR_A, 1)
        cloud.add_hypervisor('cmp2')
        cloud.report(agents.ovs('cmp2', {'br-a': 4}))
        disable(cloud, BR_A, 'CRC errors')
        code, closest, message = why(5)
        assert (code, closest) == ('disabled', 'cmp1')
        assert f"'{BR_A}' is disabled ('CRC errors')" in message
        # Enabling it would not help a port that is too big for it.
        assert why(TEN_G + 1)[:2] == ('amount', 'cmp2')

    @pytest.mark.long
    def test_disabled_in_nova(self, cloud, why):
        cloud.write('cmp1', 'traits', ['COMPUTE_STATUS_DISABLED'])
        code, _, message = why(5)
        assert code == 'disabled'
        assert 'compute service is disabled' in message

    def test_units(self, cloud, why):
        cloud.report(amend(cmp1(), inventory_defaults={'step_size': 7}))
        code, closest, message = why(50)
        assert (code, closest) == ('units', 'cmp1')
        assert 'step_size 7' in message

    @pytest.mark.long
    def test_changed(self, cloud, why):
        servers = [cloud.allocate(BR_A, TEN_G)]

        def free_it_after_the_question(request):
            if servers and 'same_subtree' not in request.path:
                cloud.release(servers.pop())

        with cloud.proxy.injecting(free_it_after_the_question):
            assert why(5)[:2] == ('changed', 'cmp1')


def test_a_routed_port_fits_a_hypervisor_in_any_case(cloud, synced, tenant):
    network = tenant.network()
    tenant.create(
        'subnets',
        'subnet',
        network_id=network,
        ip_version=4,
        cidr='10.9.0.0/24',
    )
    port = tenant.show(tenant.port(fields={'network_id': network}, egress=5))
    # As the segments plugin would.
    segment = 'SELECT id FROM networksegments WHERE network_id = :network'
    for statement in (
        f'UPDATE subnets SET segment_id = ({segment}) '
        'WHERE network_id = :network',
        'REPLACE INTO segmenthostmappings (segment_id, host) '
        f"VALUES (({segment}), 'cmp1')",
    ):
        cloud.sql(statement, network=network)
    # On MySQL, Placement finds this provider by the agent's spelling.
    cloud.update_provider('cmp1', name='CMP1')
    assert [each['host'] for each in fit(cloud, port)['hosts']] == ['CMP1']


@pytest.mark.long
def test_the_fit_command(cloud, run, port, synced):
    cloud.allocate(BR_A, 1000)
    port(2_000_000, name='small')
    assert run('capacity fit small -f value').stdout == (
        f'cmp1 {EGRESS} 2000000 {TEN_G - 1000} {BR_A}\n'
    )
    assert '2 Gbit/s' in run('capacity fit small').stdout
    big = port(TEN_G)['id'].upper()
    run('capacity fit', big, status=1, note='(amount). No host has enough')
    assert 'no guarantee' in run('capacity fit', port(0)['id']).stdout
    run('capacity fit nothing', status=1, note='nothing')


@pytest.mark.smoke
def test_the_list_command(cloud, run, synced):
    cloud.report(cmp1(b=900, tunnel=5000, packet_rate=70))
    cloud.allocate(BR_A, 2_500_000)
    cloud.allocate(BR_B, 100, INGRESS)
    table = run('capacity list --long --max-width 120').stdout
    assert '| 10 Gbit/s  | 2.5 Gbit/s | 7.5 Gbit/s |' in table
    lines = run('capacity list -f value').stdout.splitlines()
    assert {len(line.split()) for line in lines} == {13}
    assert run.column('Free', 'capacity list --sort-column free') == [
        *(70, 800, 900, 5000, 5000, 7_500_000, TEN_G)
    ]
    assert run.column(
        'Host', 'capacity list --physnet physnet1 --by-host'
    ) == ['cmp1', 'cmp1']
    run('capacity list --physnet PHYSNET0', note="--physnet 'physnet0'?")
    with cloud.proxy.refusing():
        run('capacity list', status=1, note='placement_unreachable')


def test_the_lists_cost_the_same_however_they_page(cloud, run):
    cloud.add_hypervisor('big')
    cloud.write('big', 'inventories', {'MEMORY_MB': {'total': 8}})
    cloud.report(agents.sriov('big', {f'ens{n}': 5 for n in range(8)}))
    cloud.restart({'DEFAULT': {'pagination_max_limit': '3'}})
    for command, count in (('provider list', 9), ('capacity list', 4)):
        with cloud.proxy.recording() as requests:
            assert len(run.json(command)) == count
        assert len(requests) == 2

    page = cloud.neutron.call('GET', CAPACITIES)['agent_resource_capacities']
    rest = cloud.neutron.call(
        'GET', CAPACITIES, params={'marker': page[-1]['id']}
    )['agent_resource_capacities']
    assert (len(page), len({row['id'] for row in page + rest})) == (3, 4)
