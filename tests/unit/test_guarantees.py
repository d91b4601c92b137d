"""Which provider carries a port, and what its ledger then says."""

import dataclasses

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Account, Ledger, open_ledgers
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.last_written import WrittenTree
from tests.harness.cloud import EGRESS, PACKETS
from tests.harness.tables import table
from tests.harness.values import (
    AGENT,
    BR_A,
    BR_B,
    DIRECT,
    NORMAL,
    OVS,
    SRIOV,
    TYPO,
    ledger,
    nic_agent,
    port,
    reporter,
)

ENS0 = ProviderKey('cmp1', 'ens0')
ON_A, ON_ENS0 = [OVS.provider_uuid(*BR_A)], [SRIOV.provider_uuid(*ENS0)]
ON_AGENT = [OVS.provider_uuid(*AGENT)]
OVN = dataclasses.replace(
    OVS, agent_type='OVN Controller agent', namespace=SRIOV.namespace
)
DOWN = 'agent_down'
BRIDGE = reporter({'br-a': 100})
DEAD = reporter({'br-a': 100}, rate=9, closed=DOWN)
# After cmp1 was renamed.
RENAMED = {
    'id': 'renamed',
    'host': 'new',
    'hypervisor': 'new',
    'trees': {'new': WrittenTree('root', former_names=['cmp1'])},
}


def direct(**fields):
    return port(vnic_type='direct', **fields)


@table(
    {
        'the open bridge that it names': (
            [reporter({'br-a': 1, 'br-b': 1})],
            port(names=ON_A),
            ['cmp1:br-a'],
        ),
        'it names none': (
            [
                reporter(
                    {'br-a': 1, 'br-b': 1},
                    mappings={'other': ['br-a'], 'physnet0': ['br-b']},
                )
            ],
            port(),
            ['cmp1:br-b'],
        ),
        'the tunnel': (
            [reporter({'br-a': 1, 'rp_tunnelled': 1})],
            port(physnet=None),
            ['cmp1:rp_tunnelled'],
        ),
        'it names a withdrawn bridge': (
            [reporter({'br-b': 1}, [BR_A])],
            port(names=ON_A),
            ['cmp1:br-b'],
        ),
        'and there is no other': (
            [reporter({}, [BR_A])],
            port(names=ON_A),
            ['cmp1:br-a'],
        ),
        'it names a closed bridge of a renamed host': (
            [DEAD, reporter({'br-a': 1}, **RENAMED)],
            port(names=ON_A),
            ['new:br-a'],
        ),
        'the only bridge is closed': ([DEAD], port(), ['cmp1:br-a']),
        'a frozen bridge': (
            [reporter({'br-a': TYPO}, [BR_A])],
            port(),
            ['cmp1:br-a'],
        ),
        'it names a bridge of another host': (
            [BRIDGE, reporter({'br-a': 1}, (), 'cmp2', 'cmp2', id='2')],
            port(names=ON_A, host='cmp2'),
            ['cmp2:br-a'],
        ),
        'a host in other letters, with another hypervisor': (
            [reporter({'br-a': 1}, host='Cmp1', hypervisor='dpu1')],
            port(host='CMP1'),
            ['dpu1:br-a'],
        ),
        'a peer on another host offers the bridge': (
            [reporter({}), reporter({'br-a': 1}, host='peer', id='peer')],
            port(),
            ['cmp1:br-a'],
        ),
        'no bandwidth on its physnet': ([BRIDGE], port(physnet='other'), []),
        'not bound': ([BRIDGE], port(names=ON_A, bound_trait=None), []),
        'a normal port is on no NIC': ([nic_agent({'ens0': 1})], port(), []),
        'an offloaded port is on the bridge': (
            [BRIDGE, nic_agent({'ens0': 1})],
            direct(vif_type='ovs'),
            ['cmp1:br-a'],
        ),
        'a withdrawn NIC that is still mapped': (
            [nic_agent({'ens1': 1}, mappings={'physnet0': ['ens0', 'ens1']})],
            direct(names=ON_ENS0),
            ['cmp1:ens0'],
        ),
        'a NIC that is no longer mapped': (
            [nic_agent({'ens1': 1}, [ENS0])],
            direct(names=ON_ENS0),
            ['cmp1:ens1'],
        ),
        'and the host has no other': (
            [nic_agent({}, [ENS0])],
            direct(names=ON_ENS0),
            ['cmp1:ens0'],
        ),
        'any NIC of the physnet': (
            [BRIDGE, nic_agent({'ens0': 1, 'ens1': 1})],
            direct(),
            ['cmp1:ens0?', 'cmp1:ens1?'],
        ),
        'the same NIC of a renamed host': (
            [
                nic_agent({'ens0': 1}, closed=DOWN),
                nic_agent({'ens0': 1, 'ens1': 1}, **RENAMED),
            ],
            direct(names=ON_ENS0),
            ['new:ens0'],
        ),
        'a NIC of a renamed host counts once': (
            [
                nic_agent({'ens0': 1}, closed=DOWN),
                nic_agent({'ens0': 1}, **RENAMED),
            ],
            direct(),
            ['new:ens0'],
        ),
    }
)
def test_which_device_carries_a_port(agents, bound, expected):
    """A question mark stands for a port that may be on another NIC."""
    assert [
        ':'.join(each.carrier.key) + ('' if each.certain else '?')
        for each in Carriers(agents, ()).carry(bound)
    ] == expected


@table(
    {
        'the agent of its bridge': (
            [
                reporter({'br-a': 1}, rate=9),
                reporter({}, naming=OVN, id='ch', rate=9),
            ],
            (),
            [OVS],
        ),
        'it follows its bridge to another driver': (
            [DEAD, reporter({'br-a': 1}, naming=OVN, id='ch', rate=9)],
            ON_A + ON_AGENT,
            [OVN],
        ),
        'with no open agent it stays': ([DEAD], ON_A + ON_AGENT, [OVS]),
        'the host offers no rate': ([BRIDGE], ON_A, []),
    }
)
def test_which_agent_carries_a_packet_rate(agents, names, expected):
    carried = Carriers(agents, ()).carry(port(names=names, packets=3))
    assert [
        (each.carrier.naming, each.resources)
        for each in carried
        if each.carrier.key == AGENT
    ] == [(naming, {PACKETS: 3}) for naming in expected]


def test_a_class_that_a_bridge_lacks_counts_only_if_the_port_names_it():
    carriers, (group,) = Carriers([BRIDGE], ()), port().groups
    both = (group._replace(resources={EGRESS: 1, 'NET_BW_OTHER': 2}),)
    assert [
        carriers.carry(port(names=names, groups=both))[0].resources
        for names in ((), ON_A)
    ] == [{EGRESS: 1}, both[0].resources]


@table(
    {
        'a NIC on its physnet': (nic_agent({'ens0': 1}), (), {DIRECT}),
        'the physnet is offloaded': (
            nic_agent({'ens0': 1}),
            ['Physnet0'],
            set(),
        ),
        'the NIC has no bandwidth': (nic_agent({'ens0': 0}), (), {DIRECT}),
        'its agent is silent': (
            nic_agent({'ens0': 1}, silent=True),
            (),
            set(),
        ),
        'a NIC on another physnet': (
            nic_agent({'ens0': 1}, mappings={'other': ['ens0']}),
            (),
            set(),
        ),
        'a NIC of another host under the same hypervisor': (
            nic_agent({'ens0': 1}, host='dpu1'),
            (),
            set(),
        ),
    }
)
def test_the_traits_that_a_bridge_leaves_to_nics(nics, offloaded, expected):
    carriers = Carriers([BRIDGE, nics], ())
    assert carriers.list_unbindable(BRIDGE, BR_A, offloaded) == expected
    assert carriers.list_unbindable(nics, ENS0, offloaded) == set()


def placed(egress, server='s'):
    return port(egress=egress, server=server, names=ON_A)


@table(
    {
        # Placed, unplaced, allocated, leaving; lacking, lost, spare, surplus.
        'sound': ((5, 0, 5, 0), (0, 0, 0, 0)),
        'partly lost': ((5, 0, 2, 0), (3, 3, 0, 0)),
        'not placed yet': ((5, 4, 5, 0), (4, 0, 0, 0)),
        'allocated, and the profile is to follow': (
            (5, 4, 9, 0),
            (0, 0, 4, 0),
        ),
        'leaked': ((5, 0, 7, 0), (0, 0, 2, 2)),
        'its port has moved on': ((0, 0, 7, 5), (0, 0, 7, 2)),
    }
)
def test_an_account(amounts, expected):
    row = Account(*({EGRESS: amount} for amount in amounts))
    found = row.lacking, row.lost, row.spare, row.surplus
    assert tuple(each.get(EGRESS, 0) for each in found) == expected


@table(
    {
        # Promised, and its unallocated part; taken; has unexplained usage.
        'empty': ([], {}, (0, 0), 0, False),
        'sound': ([placed(5), placed(3)], {'s': 8}, (8, 0), 8, False),
        'lost': ([placed(5), placed(3, 't')], {'t': 3}, (8, 5), 8, False),
        'a migration holds it': (
            [placed(5, str(OVS.namespace))],
            {'m': 5},
            (5, 5),
            5,
            False,
        ),
        'its port was disowned': ([placed(5, '')], {'s': 5}, (5, 0), 5, False),
        'a boot under way': ([placed(5)], {'s': 5, 't': 9}, (5, 0), 14, True),
        'a boot beside an unplaced port': (
            [port(egress=5)],
            {'t': 9},
            (5, 5),
            14,
            True,
        ),
        'allocated just before its profile is written': (
            [port(egress=5)],
            {'s': 5},
            (5, 0),
            5,
            False,
        ),
    }
)
def test_a_ledger(ports, allocated, promised, taken, unexplained):
    found = ledger(*ports, allocated=allocated)
    assert found.find_promised(EGRESS) == promised
    assert found.taken.get(EGRESS, 0) == taken
    assert found.has_unexplained_usage is unexplained


def test_a_ledger_passes_over_the_classes_of_others():
    found = Ledger().beside_usage({'CUSTOM_QUEUES': 4, EGRESS: 1})
    assert found.used == found.taken == {EGRESS: 1}


def test_a_port_with_no_guarantee_shows_only_its_vnic_type():
    found = ledger(port(egress=0))
    assert (found.vnic_traits, found.guarantees) == ({NORMAL}, [])


@table(
    {
        'just full': (BRIDGE, [60, 40], 0, []),
        'the largest port is enough': (BRIDGE, [10, 80, 15], 5, [80]),
        'it takes two': (BRIDGE, [50, 70, 60, 10], 90, [70, 60]),
        'reserved and the ratio count': (
            reporter(
                {'br-a': 100}, defaults={'reserved': 40, 'allocation_ratio': 2}
            ),
            [125],
            5,
            [125],
        ),
        'closed': (DEAD, [200], 0, []),
        'frozen, so its total is unknown': (
            reporter({'br-a': TYPO}, [BR_A]),
            [200],
            0,
            [],
        ),
    }
)
def test_oversold(agent, amounts, excess, to_move):
    ports = [port(str(each), each) for each in amounts]
    over, found = ledger(*ports, agent=agent).find_oversold()
    assert over == ({EGRESS: excess} if excess else {})
    assert [int(each.id) for each in found] == to_move


def test_a_port_that_may_be_on_either_nic_oversells_neither():
    carriers = Carriers([nic_agent({'ens0': 1, 'ens1': 1})], ())
    ledgers = open_ledgers(carriers, [direct(egress=9)]).values()
    assert [(each.promised, each.find_oversold()) for each in ledgers] == [
        ({EGRESS: 9}, ({}, []))
    ] * 2


def test_a_disabled_bridge_hands_its_ports_to_an_open_one():
    carriers = Carriers([reporter({'br-a': 1, 'br-b': 1})], ON_A)
    assert [c.carrier.key for c in carriers.carry(port(names=ON_A))] == [BR_B]


@table(
    {
        # A port of 60 kbit/s, beside another of 60 on a bridge of 100.
        'an ordinary one oversells': ({}, 120, []),
        "a router's": ({'is_routers': True}, 60, ['a']),
        'an unchecked one': ({'unchecked_ms': 1}, 60, ['a']),
        'an edited one': ({'former_device_id': 'old'}, 60, ['a']),
        'idle at one audit': ({'idle_audits': 1, 'is_down': True}, 120, []),
        'abandoned': ({'idle_audits': 2, 'is_down': True}, 60, []),
        'abandoned, and up again': ({'idle_audits': 2}, 60, ['a']),
    }
)
def test_which_port_yields(fields, promised, unmet):
    found = ledger(port('a', 60, **fields), port('b', 60))
    assert found.promised == {EGRESS: promised}
    assert [each.port.id for each in found.unmet] == unmet


def test_of_two_that_yield_the_earlier_counts():
    found = ledger(
        port('a', 60, unchecked_ms=2),
        port('b', 60, unchecked_ms=1),
        port('c', 40, unchecked_ms=3),
    )
    assert [each.port.id for each in found.guarantees] == ['b', 'c']
