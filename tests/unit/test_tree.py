"""What a sync wants of each provider, whom that affects, and its warnings."""

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.view import describe
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.sync import peers, tree, warnings
from neutron_rp_sync.sync.contents import TraitRules, decide_traits
from tests.harness.cloud import AGENT_RP
from tests.harness.tables import table
from tests.harness.values import (
    AGENT,
    BR_A,
    BR_B,
    DIRECT,
    NORMAL,
    OVS,
    PHYSNET0,
    TYPO,
    build_tree,
    ledger,
    nic_agent,
    port,
    reporter,
)

VALID, MISTYPED = {'br-a': 100}, {'br-a': TYPO}
A_UUID, A_NAME = OVS.provider_uuid(*BR_A), f'{AGENT_RP}:br-a'
DOWN = 'agent_down'


def peer(devices, wrote=(), **fields):
    """Make an agent of cmp1's hypervisor that started later."""
    return reporter(devices, wrote, 'later', id='peer', started=1, **fields)


def in_words(wanted):
    if wanted.inventories is None:
        contents = ['frozen' if wanted.frozen else 'untouched']
    else:
        contents = [str(i.total) for i in wanted.inventories.values()]
    words = [wanted.role.name.lower(), *(contents or ['empty']), wanted.closed]
    return ' '.join(filter(None, words))


@table(
    {
        # The agent provider, and br-a. Placement has both.
        'a bridge': (reporter(VALID), {}, 'offered empty', 'offered 100'),
        'a packet rate alone': (
            reporter({}, rate=9),
            {},
            'offered 9',
            'removed empty',
        ),
        'set to 0': (reporter({'br-a': 0}), {}, 'idle empty', 'idle empty'),
        'dropped': (reporter({}), {}, 'idle empty', 'removed empty'),
        'a typo': (reporter(MISTYPED), {}, 'idle empty', 'idle frozen'),
        'a mistyped rate': (
            reporter(VALID, rate=TYPO),
            {},
            'offered frozen',
            'offered 100',
        ),
        'a dead agent': (
            reporter(VALID, rate=9, closed=DOWN),
            {},
            'offered 9 agent_down',
            'offered 100 agent_down',
        ),
        'dead, with a typo': (
            reporter(MISTYPED, closed=DOWN),
            {},
            'idle empty',
            'idle frozen agent_down',
        ),
        'disabled': (
            reporter(VALID, rate=9),
            {'disabled': [A_UUID]},
            'offered 9',
            'offered 100 disabled',
        ),
        'the hypervisor is missing': (
            reporter(VALID, closed=DOWN),
            {'root': None},
            'idle empty',
            'idle frozen agent_down',
        ),
        'the hypervisor is left': (
            reporter(VALID, [BR_A], hypervisor='dpu1'),
            {},
            'removed empty',
            'removed empty',
        ),
        'only a peer reports the bridge and the rate': (
            reporter({}, [BR_A]),
            {'peers': [peer(VALID, rate=9)]},
            'idle untouched',
            None,
        ),
        'a silent peer keeps its bridge': (
            reporter({}),
            {'peers': [peer(VALID, [BR_A], silent=True)]},
            'idle empty',
            None,
        ),
        'a peer names it with no capacity': (
            reporter({}, [BR_A]),
            {'peers': [peer({'br-a': 0})]},
            'idle empty',
            'idle empty',
        ),
    }
)
def test_what_is_wanted(agent, around, of_agent, of_bridge):
    built = build_tree(agent, present=[AGENT, BR_A], **around)
    found = {wanted.key: in_words(wanted) for wanted in built.providers}
    assert (found[AGENT], found.get(BR_A)) == (of_agent, of_bridge)
    assert built.errors == []


def test_a_new_tree_has_its_parent_first_and_nothing_without_capacity():
    agent, bridge = build_tree(reporter({**VALID, 'br-b': 0})).providers
    assert (agent.name, agent.parent) == (AGENT_RP, 'root')
    assert (bridge.name, bridge.parent) == (A_NAME, agent.uuid)
    assert agent.traits == {NORMAL, DIRECT}
    assert bridge.traits == {NORMAL, DIRECT, PHYSNET0}
    assert build_tree(reporter({'br-a': 0})).providers == []
    assert build_tree(reporter(VALID), root=None).providers == []


@table(
    {
        'open': (None, [], True),
        'closed': (DOWN, [], False),
        'disabled': (None, [A_UUID], False),
    }
)
def test_only_an_open_bridge_waits_for_its_new_place(closed, disabled, waits):
    agent = reporter(VALID, [BR_A], hypervisor='dpu1', closed=closed)
    (old,) = build_tree(agent, present=[BR_A], disabled=disabled).providers
    new = {OVS.provider_uuid('dpu1', 'br-a')}
    assert old.moves_to == (new if waits else set())


@table(
    {
        'they agree': (None, peer(VALID), [], True, False),
        'another amount': (None, peer({'br-a': 5}), [], False, True),
        'another physnet': (
            None,
            peer(VALID, mappings={'other': ['br-a']}),
            [],
            False,
            True,
        ),
        'the winner has a typo': (
            None,
            peer(MISTYPED, [BR_A]),
            [],
            False,
            True,
        ),
        'the loser is dead': (DOWN, peer(VALID), [], False, False),
        'the peer is dead': (
            None,
            peer({'br-a': 5}, closed=DOWN),
            [],
            True,
            False,
        ),
        'disabled': (None, peer({'br-a': 5}), [A_UUID], False, False),
    }
)
def test_a_bridge_that_two_report(closed, later, disabled, writes, fails):
    built = build_tree(
        reporter({**VALID, 'br-b': 7}, closed=closed),
        peers=[later],
        disabled=disabled,
    )
    keys = [wanted.key for wanted in built.providers]
    assert keys == ([AGENT, BR_A, BR_B] if writes else [AGENT, BR_B])
    assert [e.code for e in built.errors] == ['provider_conflict'] * fails
    for error in built.errors:
        assert f"peer on 'later' reports '{A_NAME}'" in error.message


def test_a_packet_rate_that_two_report():
    built = build_tree(reporter(VALID, rate=1), peers=[peer({}, rate=2)])
    assert in_words(built.providers[0]) == 'offered untouched'
    assert [error.code for error in built.errors] == ['provider_conflict']


def test_the_digest_changes_with_what_is_wanted():
    def digest(devices=VALID, root='root', **fields):
        built = build_tree(reporter(devices, **fields), root=root)
        return tuple(wanted.digest for wanted in built.providers)

    different = [
        digest(),
        digest({'br-a': 101}),
        digest(root='other'),
        digest(closed=DOWN),
        digest(defaults={'max_unit': 5}),
        digest(mappings={'other': ['br-a']}),
    ]
    assert len(set(different)) == len(different)
    assert digest(started=9) == digest()


@table(
    {
        'no agent': ([], [], 'idle frozen orphaned'),
        'disabled': ([], [A_UUID], 'idle frozen disabled'),
        'named with 0': ([peer({'br-a': 0})], [], 'idle frozen orphaned'),
        'silent': (
            [peer(VALID, [BR_A], silent=True)],
            [],
            'idle frozen orphaned',
        ),
        'dead': ([peer(VALID, closed=DOWN)], [], 'idle frozen agent_down'),
        'offered after all': ([peer(VALID)], [], None),
    }
)
def test_what_is_wanted_of_an_orphan(agents, disabled, expected):
    wanted = tree.of_orphan(describe(OVS, BR_A, agents, disabled))
    assert (wanted and in_words(wanted)) == expected


LEFT_TO_PEER = {BR_A: {'has_capacity': None}}


@table(
    {
        'nothing has changed': ([reporter(VALID, [BR_A])], [], []),
        'its bridge was written': (
            [reporter(VALID, [BR_A])],
            [BR_A],
            ['agent'],
        ),
        'another bridge was': ([reporter(VALID, [BR_A])], [BR_B], []),
        'it has lost the bridge': (
            [reporter(VALID, [BR_A]), peer({'br-a': 5}, [BR_A])],
            [],
            ['agent'],
        ),
        'it has won the bridge': ([reporter(VALID), peer({})], [], ['agent']),
        'it had lost already': (
            [reporter(VALID, LEFT_TO_PEER), peer({'br-a': 5}, [BR_A])],
            [BR_A],
            ['peer'],
        ),
        'its sync is reading the bridge': (
            [reporter(VALID, lease_token='t'), peer({'br-a': 5}, [BR_A])],
            [BR_A],
            ['agent', 'peer'],
        ),
        'its bridge is under another hypervisor': (
            [reporter(VALID, hypervisor='dpu1')],
            [BR_A],
            [],
        ),
    }
)
def test_which_peers_are_rechecked(agents, written, expected):
    found = peers.find_outdated(agents, 'cmp1', written)
    assert [key.id for key in found] == expected


@table(
    {
        'its old bridge was written': (['old'], ['old'], ['agent']),
        'something else was': (['old'], ['other'], []),
        'it has not moved': ([A_UUID], [A_UUID], []),
    }
)
def test_the_new_carrier_of_a_port_is_rechecked(names, written, expected):
    found = peers.find_new_carriers([ledger(port(names=names))], written)
    assert [key.id for key in found] == expected


BESIDE_NIC = {BR_A: {'unbindable': [DIRECT]}}


@table(
    {
        'a NIC has come': (reporter(VALID, [BR_A]), 1, True),
        'it was there': (reporter(VALID, BESIDE_NIC), 1, False),
        'it has gone': (reporter(VALID, BESIDE_NIC), 0, True),
        'the bridge is left to a peer': (reporter(VALID), 1, False),
    }
)
def test_whether_a_bridges_traits_are_outdated(agent, on_nic, expected):
    carriers = Carriers([agent, nic_agent({'ens0': 1} if on_nic else {})], ())
    assert peers.has_outdated_traits(agent, carriers, ()) is expected


OFFLOADED = port(egress=0, vnic_type='direct', vif_type='ovs')
MIGRATING = ledger(allocated={'migration': 5})


@table(
    {
        # Stored; the ledger; left to NICs; what it has besides NORMAL.
        'as reported': ([], ledger(), [], [DIRECT]),
        "an operator's trait stays": (
            ['CUSTOM_GOLD'],
            ledger(),
            [],
            [DIRECT, 'CUSTOM_GOLD'],
        ),
        'stray traits of ours go': (
            [PHYSNET0, 'CUSTOM_VNIC_TYPE_X', 'CUSTOM_NETWORK_TUNNEL_PROVIDER'],
            ledger(),
            [],
            [DIRECT],
        ),
        'beside a NIC': ([DIRECT], ledger(), [DIRECT], []),
        'an offloaded port': ([], ledger(OFFLOADED), [DIRECT], [DIRECT]),
        'a migration keeps it': ([DIRECT], MIGRATING, [DIRECT], [DIRECT]),
        'and does not bring it back': ([], MIGRATING, [DIRECT], []),
        "a normal port's allocation does not keep it": (
            [DIRECT],
            ledger(port(egress=5), allocated={'s': 5}),
            [DIRECT],
            [],
        ),
    }
)
def test_the_traits_of_a_bridge(stored, ports, left_to_nics, expected):
    rules = TraitRules(frozenset(left_to_nics))
    reported = frozenset([NORMAL, DIRECT])
    found = decide_traits(reported, frozenset(stored), ports, rules)
    assert found == {NORMAL, *expected}


@table(
    {
        'ratio': ({'allocation_ratio': 0}, 'allocation_ratio is 0'),
        'reserved': ({'reserved': 100}, 'reserved equals the total'),
        'min_unit': ({'min_unit': 101}, 'the capacity is 100'),
        'after the ratio': (
            {'min_unit': 51, 'allocation_ratio': 0.5},
            'the capacity is 50',
        ),
        'max_unit': ({'min_unit': 50, 'max_unit': 49}, 'max_unit is 49'),
        'step_size': ({'min_unit': 61, 'step_size': 60}, 'no less than 120'),
    }
)
def test_defaults_with_which_nothing_fits(defaults, words):
    report = reporter(VALID, defaults=defaults).report
    (warning,) = warnings.find_warnings(report)
    assert warning.code == 'unschedulable'
    for named in (A_NAME, words, 'resource_provider_inventory_defaults'):
        assert named in warning.message


def on(first, second, amount=1):
    mappings = {first: ['br-a'], second: ['br-b']}
    return reporter({'br-a': amount, 'br-b': 0}, mappings=mappings)


@table(
    {
        'one amount just fits': (
            reporter(
                VALID,
                defaults={'min_unit': 51, 'max_unit': 100, 'step_size': 50},
            ),
            {},
        ),
        'a colon in a device': (
            reporter({'eth0:1': 5}),
            {'unschedulable': 'eth0:1'},
        ),
        'which offers nothing': (reporter({'eth0:1': 0}), {}),
        'letter case': (on('p0', 'P0'), {'trait_collision': "'P0', 'p0'"}),
        'a dash': (on('a-b', 'a_b'), {'trait_collision': "'a-b', 'a_b'"}),
        'physnets with no bandwidth': (on('p0', 'P0', 0), {}),
        'distinct physnets': (on('p0', 'p1'), {}),
    }
)
def test_other_warnings(agent, expected):
    found = warnings.find_warnings(agent.report)
    assert [warning.code for warning in found] == list(expected)
    for warning in found:
        assert expected[warning.code] in warning.message


@table(
    {
        'it still reports the bridge': (peer(VALID), True),
        'with a typo': (peer(MISTYPED, [BR_A]), True),
        'it is dead': (peer(VALID, closed=DOWN), False),
        'it is silent': (peer(VALID, [BR_A], silent=True), False),
        'it offers nothing': (peer({'br-a': 0}), False),
    }
)
def test_the_old_agent_of_a_renamed_host(old, warns):
    present = {BR_A: Provider(A_UUID, A_NAME, None, 1)}
    found = list(warnings.find_duplicates([old], present, 'new'))
    assert [each.code for each in found] == ['duplicate_capacity'] * warns
    for warning in found:
        assert f"'new' also offers '{A_NAME}'" in warning.message
        assert "The agent peer on 'later'" in warning.message
