import json
import types
import uuid

import hypothesis
import pytest
from hypothesis import strategies as st

from neutron_rp_sync.codes import ErrorCode
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import MAX_INT, Inventory, Provider
from neutron_rp_sync.reporters import report
from neutron_rp_sync.sandbox.agents import OVS
from neutron_rp_sync.sources.agents import AgentSource
from neutron_rp_sync.sync import warnings
from tests.harness import values
from tests.harness.cloud import EGRESS, amend, cmp1
from tests.harness.tables import table

SOURCE = AgentSource(
    [
        types.SimpleNamespace(
            agent_type=OVS,
            resource_provider_uuid5_namespace=uuid.UUID(int=1),
            supported_vnic_types=['normal'],
            get_standard_device_mappings=lambda agent: {
                k: [v]
                for k, v in agent['configurations']['bridge_mappings'].items()
            },
        )
    ],
    'rp_tunnelled',
)
DRIVER = SOURCE.namings[OVS]
BRIDGES = values.BR_A, values.BR_B
WORDS = st.sampled_from(
    [
        *('br-a', 'rp_tunnelled', 'cmp1', 'egress', 'ingress', 'any'),
        *('reserved', 'allocation_ratio', 'min_unit', 'max_unit'),
        *('step_size', 'total', '10', '1.5', '-1'),
    ]
)
TEXT = WORDS | st.text(st.characters(), max_size=8) | st.just('x' * 300)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=3)
    ),
    max_leaves=8,
)
OPTIONS = st.sampled_from(
    [
        name.removeprefix('resource_provider_')
        for name in cmp1()['configurations']
        if name != 'tunnel_types'
    ]
)


def beat(state):
    return SOURCE.parse_heartbeat(state)


def parse(state):
    return report.parse_report(beat(state))


@hypothesis.settings(max_examples=1000)
@hypothesis.given(
    st.dictionaries(OPTIONS, JSON | st.dictionaries(WORDS, JSON), max_size=3),
    st.just(5) | JSON,
)
def test_no_json_makes_the_parser_raise(options, total):
    state = amend(cmp1(a=total, packet_rate=1), **options)
    parsed = parse(state)
    # The listener digests a heartbeat, and a worker its stored form.
    stored = json.loads(json.dumps(state, sort_keys=True))
    assert beat(stored).digest == beat(state).digest
    for problem in (*parsed.errors, *warnings.find_warnings(parsed)):
        assert problem.message.isprintable()
    assert {error.code for error in parsed.errors} <= {
        ErrorCode.INVALID_REPORT
    }
    # What gets through is what Placement's schema takes.
    agent = values.reporter_of(beat(state))
    for hypervisor in parsed.hypervisors_with_capacity:
        for wanted in values.build_tree(agent, hypervisor).providers:
            assert 0 < len(wanted.name) <= 200
            for inventory in (wanted.inventories or {}).values():
                assert 0 <= inventory.reserved <= inventory.total <= MAX_INT
                assert min(inventory.total, inventory.min_unit) >= 1
                assert inventory.capacity >= 0


@pytest.mark.parametrize(
    'typed', [1000, 1000.0, '1000', ' 1000\n', '+1000', '01000', '1000.0']
)
def test_unambiguous_numbers_are_read(typed):
    offer = parse(cmp1(a=typed)).offers[ProviderKey('cmp1', 'br-a')]
    assert offer.inventories[EGRESS].total == 1000


@pytest.mark.parametrize(
    'typed',
    [
        '1.000',
        '1,000',
        '1_000',
        '1e3',
        '0x10',
        '10G',
        '',
        '\u0661',
        'nan',
        False,
        10**400,
    ],
)
def test_other_numbers_hold_their_device_alone(typed):
    parsed = parse(cmp1(a=typed))
    assert [error.code for error in parsed.errors] == ['invalid_report']
    assert parsed.freezes(ProviderKey('cmp1', 'br-a'))
    assert list(parsed.offers) == [ProviderKey('cmp1', 'br-b')]


def test_a_misspelt_direction_is_not_a_withdrawal():
    parsed = parse(amend(cmp1(), bandwidths={'br-a': {'egres': 5}}))
    assert parsed.freezes(ProviderKey('cmp1', 'br-a'))


def test_the_digest_ignores_what_is_not_a_resource():
    busy = cmp1()
    busy['configurations']['devices'] = 9
    assert beat(busy).digest == beat(cmp1()).digest != beat(cmp1(a=1)).digest


@hypothesis.given(
    *[st.sampled_from(['a', 'a:b', f'a:{DRIVER.agent_type}:b'])] * 2,
    st.booleans(),
)
def test_a_provider_is_placed_by_its_name_and_uuid(
    hypervisor, device, is_agent
):
    key = ProviderKey(hypervisor, None if is_agent else device)
    name = DRIVER.provider_name(*key)
    ours = Provider(DRIVER.provider_uuid(*key), name, None, 0)
    assert DRIVER.identify(ours) == key
    assert DRIVER.identify(ours._replace(uuid=str(uuid.UUID(int=2)))) is None


@table(
    {
        'negative': (-1,),
        'NaN': (float('nan'),),
        'too large': (2**31,),
        'a word': ('fast',),
        'a comma': ('1,000',),
        'a fraction': (1.5,),
        'a boolean': (True,),
        'a list': ([1],),
    }
)
def test_a_bad_number_is_named_with_its_option_and_device(value):
    parsed = parse(cmp1(a=value))
    (error,) = parsed.errors
    assert error.message.startswith(
        f"resource_provider_bandwidths: device 'br-a' has egress = {value!r},"
    )
    assert list(filter(parsed.freezes, BRIDGES)) == [values.BR_A]
    assert list(parsed.offers) == [values.BR_B]


@table(
    {
        'no bandwidths': ({'bandwidths': None}, 'bandwidths: None'),
        'bandwidths as text': ({'bandwidths': 'br-a:1:1'}, "'br-a:1:1'"),
        'hypervisors as a list': ({'hypervisors': ['cmp1']}, 'hypervisors: ['),
        'no names': ({'hypervisors': {'br-a': '', 'br-b': 7}}, 'empty name'),
        'a long name': (
            {'hypervisors': dict.fromkeys(('br-a', 'br-b'), 'x' * 190)},
            'too long',
        ),
        'reserved': ({'inventory_defaults': {'reserved': 6}}, 'reserved = 6'),
        'min_unit': ({'inventory_defaults': {'min_unit': 0}}, 'min_unit = 0'),
        'an unknown field': ({'inventory_defaults': {'hue': 1}}, "'hue'"),
        'no mapping': ({'bridge_mappings': {}}, 'no bridge or device mapping'),
    }
)
def test_a_bad_option_holds_every_bridge_and_not_the_rate(options, named):
    parsed = parse(amend(cmp1(5, 5, packet_rate=9), **options))
    assert {error.code for error in parsed.errors} == {'invalid_report'}
    assert named in parsed.errors[0].message
    assert all(map(parsed.freezes, BRIDGES))
    assert list(parsed.offers) == [values.AGENT]


@table(
    {
        'both 0': ({'egress': 0, 'ingress': 0}, {}),
        'both null': ({'egress': None, 'ingress': None}, {}),
        'one is 0': ({'egress': 8, 'ingress': 0}, {EGRESS: 8}),
        'one is left out': ({'egress': 8}, {EGRESS: 8}),
    }
)
def test_zero_and_none_mean_no_inventory(amounts, expected):
    parsed = parse(amend(cmp1(), bandwidths={'br-a': amounts}))
    found = parsed.offers[values.BR_A].inventories
    assert {name: each.total for name, each in found.items()} == expected
    assert parsed.errors == ()


def test_inventory_defaults_may_come_as_strings():
    defaults = {'allocation_ratio': '1.5', 'reserved': '10'}
    parsed = parse(amend(cmp1(a=500), inventory_defaults=defaults))
    assert parsed.offers[values.BR_A].inventories[EGRESS] == Inventory(
        500, 10, allocation_ratio=1.5
    )
