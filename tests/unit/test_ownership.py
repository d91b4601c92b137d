"""Who owns a provider, why it is closed, and that every reader agrees."""

import dataclasses

import hypothesis
from hypothesis import strategies as st

from neutron_rp_sync.closing.reason import find_closed_reason
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.view import describe
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.reporters.last_written import WrittenTree
from neutron_rp_sync.reporters.ownership import Stake, find_owner, find_stake
from tests.harness.cloud import EGRESS, INGRESS
from tests.harness.tables import table
from tests.harness.values import (
    AGENT,
    BR_A,
    OVS,
    PHYSNET0,
    TUNNEL,
    TUNNELLED,
    TYPO,
    build_tree,
    reporter,
)

VALID, MISTYPED, ZERO = {'br-a': 100}, {'br-a': TYPO}, {'br-a': 0}
DOWN = 'agent_down'
UNLOADED = dataclasses.replace(OVS, is_loaded=False)
SILENT = reporter(VALID, [BR_A], silent=True)
MOVED = reporter(VALID, [BR_A], hypervisor='dpu1')


@table(
    {
        'it offers the bridge': (reporter(VALID), Stake.OFFERS, False),
        'a typo': (reporter(MISTYPED, [BR_A]), Stake.OFFERS, True),
        'a typo, with no record': (reporter(MISTYPED), Stake.MAY_OFFER, True),
        'a typo, and its host is spelt otherwise': (
            reporter(MISTYPED, host='CMP1.example.org'),
            Stake.MAY_OFFER,
            True,
        ),
        'a typo beside a valid bridge of that hypervisor': (
            reporter({**MISTYPED, 'br-b': 5}, host='other'),
            Stake.MAY_OFFER,
            True,
        ),
        'a typo on another host, with a record': (
            reporter(MISTYPED, [BR_A], 'other'),
            Stake.OFFERS,
            True,
        ),
        'a typo on a host that never had the bridge': (
            reporter(MISTYPED, host='net1'),
            Stake.NONE,
            False,
        ),
        'a typo in another bridge': (
            reporter({'br-b': TYPO}, [BR_A]),
            Stake.NONE,
            False,
        ),
        'it is silent': (SILENT, Stake.OFFERS, False),
        'it is silent, and had withdrawn the bridge': (
            reporter({}, {BR_A: {'has_capacity': False}}, silent=True),
            Stake.NONE,
            False,
        ),
        'the bridge moves': (MOVED, Stake.MOVES, False),
        'it moves to a hypervisor that Placement lacks': (
            reporter(
                VALID, [BR_A], hypervisor='dpu1', trees={'dpu1': WrittenTree()}
            ),
            Stake.MOVES,
            True,
        ),
        'the bridge was always elsewhere': (
            reporter(VALID, hypervisor='dpu1', trees={'dpu1': WrittenTree()}),
            Stake.NONE,
            False,
        ),
        'it is set to 0': (reporter(ZERO, [BR_A]), Stake.NAMES, False),
        'it is dropped': (reporter({}, [BR_A]), Stake.NONE, False),
    }
)
def test_an_agents_stake_in_a_bridge(agent, stake, keeps_old_totals):
    assert find_stake(agent, BR_A) is stake
    assert agent.keeps_old_totals(BR_A) is keeps_old_totals


@table(
    {
        'a packet rate': (reporter({}, rate=5), Stake.OFFERS),
        'a mistyped rate': (reporter({}, [AGENT], rate=TYPO), Stake.OFFERS),
        'only bridges': (reporter(VALID), Stake.NAMES),
        'it is silent': (SILENT, Stake.NAMES),
        'another hypervisor': (reporter({}, hypervisor='dpu1'), Stake.NONE),
    }
)
def test_an_agents_stake_in_the_agent_provider(agent, stake):
    assert find_stake(agent, AGENT) is stake


@table(
    {
        'it reports one': (reporter(VALID), {'cmp1'}, {'cmp1'}),
        'it names one in passing': (
            reporter({}, host='h'),
            set(),
            {'h', 'cmp1'},
        ),
        'it has left one': (MOVED, {'cmp1', 'dpu1'}, {'cmp1', 'dpu1'}),
        'its host is searched too': (
            reporter(VALID, hypervisor='dpu1'),
            {'dpu1'},
            {'cmp1', 'dpu1'},
        ),
        'it was given a lead': (
            reporter({}, silent=True, extra_hypervisors=['old']),
            {'old'},
            {'old'},
        ),
    }
)
def test_an_agents_hypervisors(agent, written_to, all_of_them):
    assert agent.hypervisors_written_to == written_to
    assert agent.hypervisors == all_of_them


@table(
    {
        'the last to start': (reporter(VALID, started=1), reporter(VALID)),
        'within one second': (
            reporter(VALID, id='a', started_ms=2),
            reporter(VALID, id='b', started_ms=1),
        ),
        'at the same moment': (reporter(VALID, id='b'), reporter(VALID)),
        'live over dead': (
            reporter(VALID),
            reporter(VALID, started=1, closed=DOWN),
        ),
        'live with a typo over dead': (
            reporter(MISTYPED, [BR_A]),
            reporter(VALID, started=1, closed=DOWN),
        ),
        'a typo does not cost the winner its place': (
            reporter(MISTYPED, [BR_A], started=1),
            reporter(VALID),
        ),
        'a newcomer with a typo wins nothing': (
            reporter(VALID),
            reporter(MISTYPED, started=1),
        ),
        'reporting over silent': (reporter(VALID, closed=DOWN), SILENT),
        'capacity over none': (
            reporter(VALID, closed=DOWN),
            reporter(ZERO, started=1),
        ),
        'staying over moving': (reporter(VALID, closed=DOWN), MOVED),
    }
)
def test_which_of_two_owns_a_bridge(winner, loser):
    assert find_owner(BR_A, [winner, loser]) is winner
    assert find_owner(BR_A, [loser, winner]) is winner


@table(
    {
        'open': (OVS, reporter(VALID), False, None),
        'a typo closes nothing': (OVS, reporter(MISTYPED), False, None),
        'its agent is down': (OVS, reporter(VALID, closed=DOWN), False, DOWN),
        'disabled': (OVS, reporter(VALID), True, 'disabled'),
        'and down': (OVS, reporter(VALID, closed=DOWN), True, 'disabled'),
        'a disabled orphan': (UNLOADED, None, True, 'disabled'),
        'no agent': (OVS, None, False, 'orphaned'),
        'its agent is silent': (OVS, SILENT, False, 'orphaned'),
        'no driver': (UNLOADED, None, False, 'driver_removed'),
    }
)
def test_why_a_provider_is_closed(naming, owner, is_disabled, expected):
    assert find_closed_reason(naming, owner, is_disabled) == expected


@table(
    {
        'offered': ([reporter(VALID)], 'holder is_offered is_open'),
        'closed': ([reporter(VALID, closed=DOWN)], 'holder is_offered'),
        'frozen': (
            [reporter(MISTYPED, [BR_A])],
            'holder is_offered is_open is_frozen',
        ),
        'set to 0': ([reporter(ZERO)], ''),
        'withdrawn': ([reporter({}, [BR_A])], 'is_unattended'),
        'its agent is silent': ([SILENT], 'holder is_unattended'),
        'no agent': ([], 'is_unattended'),
    }
)
def test_the_state_of_a_provider(peers, expected):
    view = describe(OVS, BR_A, peers, (), Provider('uuid', 'name', None, 1))
    flags = 'holder', 'is_offered', 'is_open', 'is_frozen', 'is_unattended'
    assert [name for name in flags if getattr(view, name)] == expected.split()
    assert view.may_offer(EGRESS) == ('is_offered' in expected)
    # Only Placement knows which classes a frozen provider has.
    assert view.may_offer(INGRESS) == ('is_frozen' in expected)


@table(
    {
        'a bridge': (
            BR_A,
            [reporter(VALID, host='h', mappings={'PhysNet0': ['br-a']})],
            ('h', 'PhysNet0', {PHYSNET0}),
        ),
        'the tunnel': (
            TUNNEL,
            [reporter({TUNNEL.device: 5})],
            ('cmp1', None, {TUNNELLED}),
        ),
        'withdrawn, and still mapped': (
            BR_A,
            [reporter({}, host='h', mappings={'physnet0': ['br-a']})],
            ('h', None, {PHYSNET0}),
        ),
        'no agent': (BR_A, [], ('cmp1', None, set())),
    }
)
def test_where_a_provider_is(key, peers, expected):
    view = describe(OVS, key, peers, ())
    assert (view.host, view.physnet, view.networks) == expected


@st.composite
def sharing_cmp1(draw):
    hosts = st.sampled_from(['cmp1', 'second', 'third', 'fourth'])
    return [
        reporter(
            draw(st.sampled_from([VALID, {'br-a': 200}, MISTYPED, {}])),
            draw(st.sampled_from([[], [BR_A]])),
            host,
            id=host,
            started=draw(st.integers(0, 2)),
            closed=draw(st.sampled_from([None, DOWN, 'agent_disabled'])),
        )
        for host in draw(st.lists(hosts, min_size=1, unique=True))
    ]


@hypothesis.settings(max_examples=300)
@hypothesis.given(sharing_cmp1(), st.booleans())
def test_the_sync_the_view_and_the_carriers_agree(agents, is_disabled):
    disabled = [OVS.provider_uuid(*BR_A)] if is_disabled else []
    view = describe(OVS, BR_A, agents, disabled)
    writers = {
        agent.id: (wanted.inventories, wanted.frozen, wanted.closed)
        for agent in agents
        for wanted in build_tree(
            agent,
            present=[BR_A],
            peers=[each for each in agents if each is not agent],
            disabled=disabled,
        ).providers
        if wanted.key == BR_A
        and (wanted.frozen or wanted.inventories is not None)
    }

    # A peer may write too, but only what the owner writes.
    expected = {}, False, None
    if view.owner:
        assert view.owner.id in writers
        expected = view.inventories or None, view.is_frozen, view.closed
    assert list(writers.values()) == [expected] * len(writers)

    if is_disabled:
        assert view.closed == 'disabled'
    elif any(each.capacity_at(BR_A) and not each.closed for each in agents):
        assert view.is_open

    # A host's providers are those that are offered or recorded.
    is_known = any(a.capacity_at(BR_A) or a.last_offered for a in agents)
    assert [
        (each.owner, each.closed)
        for each in Carriers(agents, disabled).on_host('cmp1')
        if each.key == BR_A
    ] == [(view.owner, view.closed)] * is_known
