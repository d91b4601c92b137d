"""Whatever the cloud holds, a repair's plan does no harm."""

import collections
import dataclasses
import random

import pytest

from neutron_rp_sync.allocations import findings, repair_plan
from neutron_rp_sync.allocations.requests import ProviderSet
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.port import Group, Port
from neutron_rp_sync.guarantees.view import describe
from neutron_rp_sync.model.consumers import Allocation, Consumer, ConsumerType
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Allocated, Provider, Summary, Usage
from tests.harness import values
from tests.harness.cloud import EGRESS, INGRESS

BRIDGES = ('br-a', 'br-b')
SERVERS = ('s1', 's2')
CAPACITY = 6
BOUND = 'normal', 'ovs', 'CUSTOM_PHYSNET_PHYSNET0'


def some_amounts(rng, at_least=0):
    names = rng.sample([EGRESS, INGRESS], rng.randint(at_least, 2))
    return {name: rng.randint(1, 3) for name in names}


def some_ports(rng):
    return [
        Port(
            f'p{number}',
            1,
            'project',
            rng.choice([*SERVERS, 's1', 'nobody']),
            'cmp1',
            (Group(some_amounts(rng, 1), frozenset(), True),),
            (rng.choice(BRIDGES),),
            *BOUND,
        )
        for number in range(rng.randint(0, 3))
    ]


def used(held, bridge, name):
    return sum(each.get(name, 0) for each in held[bridge].values())


def needed(all_ports, device, bridge, name):
    return sum(
        port.groups[0].resources.get(name, 0)
        for port in all_ports
        if (port.device_id, port.providers) == (device, (bridge,))
    )


def case(all_ports, held):
    providers = ProviderSet(
        {
            bridge: describe(
                values.OVS,
                ProviderKey('cmp1', bridge),
                (),
                (),
                Provider(bridge, bridge, 'agent', 0, 'root'),
            )._replace(
                closed=None,
                summary=Summary(
                    frozenset(),
                    {
                        name: Usage(CAPACITY, used(held, bridge, name))
                        for name in (EGRESS, INGRESS)
                    },
                ),
            )
            for bridge in BRIDGES
        },
        frozenset(['switch']),
        Carriers([], ()),
    )
    resources = {
        'root': {'VCPU': 1},
        'switch': {EGRESS: 7},
        **{b: {**held[b]['s1'], 'CUSTOM_QUEUE': 2} for b in BRIDGES},
    }
    return repair_plan.Case(
        's1',
        Consumer(ConsumerType.SERVER, project_id='project', host='cmp1'),
        Allocation(resources, 1),
        [port for port in all_ports if port.device_id == 's1'],
        providers,
        list(providers.requests(all_ports)),
        {b: {s: Allocated(held[b][s], 1) for s in SERVERS} for b in BRIDGES},
    )


def test_a_repair_does_no_harm_and_is_done_in_one_run():
    rng = random.Random(1)
    met = collections.Counter()
    for _ in range(2000):
        held = {b: {s: some_amounts(rng) for s in SERVERS} for b in BRIDGES}
        for step in check(some_ports(rng), held):
            met[step.writes, bool(step.reason)] += 1
    # Whole repairs, refusals, and raises whose lowering was refused.
    assert met.keys() == {(True, False), (False, True), (True, True)}


def check(all_ports, held):
    before = case(all_ports, held)
    steps = repair_plan.plan(before)
    written = before.allocation.holding(
        {s.difference.provider_id: s.after for s in steps if s.writes}
    ).resources

    assert written['root'] == {'VCPU': 1}
    assert written['switch'] == {EGRESS: 7}
    after = {}
    for bridge in BRIDGES:
        ours = dict(written[bridge])
        assert ours.pop('CUSTOM_QUEUE') == 2
        after[bridge] = {**held[bridge], 's1': ours}
        change = {
            name: used(after, bridge, name) - used(held, bridge, name)
            for name in (EGRESS, INGRESS)
        }
        for name, grown in change.items():
            assert grown <= 0 or used(after, bridge, name) <= CAPACITY
            if grown < 0:
                for device in (*SERVERS, 'nobody'):
                    has = after[bridge].get(device, {}).get(name, 0)
                    assert has >= needed(all_ports, device, bridge, name)

    again = case(all_ports, after)
    assert not any(step.writes for step in repair_plan.plan(again))
    # What still differs is exactly what the plan gave a reason for.
    pairs = findings.pair_consumer(
        again.providers, 's1', again.ports, again.allocation
    )
    left = [each for each in pairs if each.differs]
    assert [d.provider_id for d in left] == [
        step.difference.provider_id for step in steps if step.reason
    ]
    return steps


@pytest.mark.parametrize('named', [('on another host',), ('absent',), ()])
def test_a_port_that_names_the_wrong_provider_keeps_its_share(named):
    """ML2/OVN binds such a port, and it runs on its own host's bridge."""
    # No provider has this trait, so the port is not even listed as unplaced.
    group = Group({EGRESS: 3}, frozenset(['CUSTOM_PHYSNET_OLD']), True)
    port = Port('p', 1, 'project', 's1', 'cmp1', (group,), named, *BOUND)
    held = {bridge: {server: {} for server in SERVERS} for bridge in BRIDGES}
    held['br-a']['s1'] = {EGRESS: 3}
    before = case([port], held)
    far = before.providers.ours['br-b']._replace(
        provider=Provider('on another host', 'br-b', 'agent', 0, 'other root'),
        key=ProviderKey('cmp2', 'br-b'),
    )
    providers = dataclasses.replace(
        before.providers, ours={**before.providers.ours, far.uuid: far}
    )
    steps = repair_plan.plan(dataclasses.replace(before, providers=providers))
    assert not any(step.writes for step in steps)
    assert 'may be what uses this' in steps[0].reason
