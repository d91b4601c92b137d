"""Which physnets a port may use, and where a network's trait belongs."""

from neutron_rp_sync.guarantees import physnets
from neutron_rp_sync.guarantees.physnets import Network, NetworkTraits, Segment
from neutron_rp_sync.sync.contents import TraitRules, decide_traits
from tests.harness.tables import table
from tests.harness.values import TUNNELLED, ledger, port

A, B, C = (f'CUSTOM_PHYSNET_{name}' for name in 'ABC')
OWN = physnets.name_trait('n')


def network(*names, routed=(), is_ready=True):
    """:param routed: the physnets that have a subnet, of the same name."""
    segments = [
        Segment(f's{name}', name, frozenset({name} & {*routed}))
        for name in names
    ]
    return Network('n', segments, is_ready)


@table(
    {
        'one physnet': (network('a'), 'normal', [], A),
        'two segments on it': (network('a', 'a'), 'normal', [], A),
        'a tunnel and one physnet': (
            network(None, 'a'),
            'normal',
            [],
            TUNNELLED,
        ),
        'layer 2': (network('a', 'b'), 'normal', ['x'], OWN),
        'no bridge has the trait yet': (
            network('a', 'b', is_ready=False),
            'normal',
            [],
            A,
        ),
        'an address': (
            network('a', 'b', routed='ab', is_ready=False),
            'normal',
            ['b'],
            B,
        ),
        'no address yet': (network('a', 'b', routed='ab'), 'normal', [], OWN),
        'SR-IOV': (network('a', 'b', routed='ab'), 'direct', ['b'], A),
    }
)
def test_what_a_port_asks_for(found, vnic_type, subnets, expected):
    assert found.choose_trait(vnic_type, subnets) == expected


def test_a_routed_network_s_segment_without_a_subnet_takes_no_port():
    assert network('a', 'b', 'c', routed='bc').list_traits() == [B, C]


MIGRATING = ledger(allocated={'migration': 5})
ON_IT = ledger(port(network_trait=OWN))


@table(
    {
        # Reported; stored; what the host reaches; the ledger; the result.
        'the first segment': ([A], [], [A, B], ledger(), [A, OWN]),
        'the only one of its host': ([B], [], [B, C], ledger(), [B, OWN]),
        'the host reaches an earlier one': ([B], [OWN], [A, B], ledger(), [B]),
        'a port is bound on it': ([B], [], [A, B], ON_IT, [B, OWN]),
        'a revert may need it': ([B], [OWN], [A, B], MIGRATING, [B, OWN]),
        'no segment of the network': ([C], [], [C], MIGRATING, [C]),
        'the network is gone': ([A], [f'{OWN}X'], [A], MIGRATING, [A, OWN]),
        'it is not offered': (None, [B, f'{OWN}X'], [], ledger(), [B, OWN]),
    }
)
def test_where_the_trait_belongs(reported, stored, reached, ports, expected):
    rules = TraitRules(
        frozenset(), NetworkTraits({OWN: [A, B]}), frozenset(reached)
    )
    found = decide_traits(
        reported and frozenset(reported), frozenset(stored), ports, rules
    )
    assert found == {*expected}
