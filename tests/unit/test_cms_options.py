"""``ovn-cms-options`` as people write it, with ML2/OVN's parser as oracle."""

import json
import types

import hypothesis
import pytest
from hypothesis import strategies as st
from neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb.extensions import (
    placement as in_tree,
)

from neutron_rp_sync.codes import ErrorCode
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.report import parse_report
from neutron_rp_sync.sources.ovn import cms_options
from neutron_rp_sync.sources.ovn.source import ChassisSource
from tests.harness import chassis, ovn
from tests.harness.cloud import EGRESS, INGRESS, PACKETS, both

BW, HV = 'resource_provider_bandwidths', 'resource_provider_hypervisors'
DEFAULTS = 'resource_provider_inventory_defaults'
AMOUNTS, PLACES = f'{BW}=br-a:1:1;br-b:2:2', f'{HV}=br-a:cmp1;br-b:cmp1'
A, B = ProviderKey('cmp1', 'br-a'), ProviderKey('cmp1', 'br-b')
SOURCE = ChassisSource(chassis.MECHANISM, 'rp_tunnelled')


def other_config(options, mappings=ovn.MAPPINGS):
    return {'ovn-cms-options': options, 'ovn-bridge-mappings': mappings}


def parse(options, mappings=ovn.MAPPINGS):
    stored = json.dumps(cms_options.split(other_config(options, mappings)))
    return parse_report(SOURCE.parse('cmp1', stored))


def totals(report):
    return {
        position: {k: v.total for k, v in offer.inventories.items()}
        for position, offer in report.offers.items()
        if offer.inventories
    }


def in_tree_totals(options):
    """Give what ML2/OVN would write, or None if its parser raises."""
    chassis = types.SimpleNamespace(other_config=other_config(options))
    try:
        parsed = in_tree._parse_ovn_cms_options(chassis)
    except (ValueError, IndexError):
        return None
    found = {
        ProviderKey(parsed[HV][bridge], bridge): {
            name: amounts[direction]
            for name, direction in ((EGRESS, 'egress'), (INGRESS, 'ingress'))
            if amounts[direction]
        }
        for bridge, amounts in parsed[BW].items()
        if bridge in parsed[HV] and bridge in ('br-a', 'br-b', 'rp_tunnelled')
    }
    return {position: value for position, value in found.items() if value}


@pytest.mark.parametrize(
    'options',
    [
        f'{AMOUNTS},{PLACES}',
        f' {PLACES} ,\n {AMOUNTS} ',
        f'{AMOUNTS};,{PLACES};,',
        f'enable-chassis-as-gw,{AMOUNTS},{PLACES},availability-zones=a:b',
        f'"{AMOUNTS},{PLACES},enable-chassis-as-gw"',
        f'{AMOUNTS},{PLACES},{BW}=br-a:9:9,{DEFAULTS}=',
        f'{BW}=br-a: 1:+1 ;br-b:02:2,{HV} = br-a : cmp1 ; br-b:cmp1',
        f'{AMOUNTS};br-c::;br-d,{PLACES};br-e:cmp2',
        f'{AMOUNTS},{PLACES},resource_provider_packet_processing_'
        'inventory_defaults=reserved:1',
    ],
)
def test_what_ml2_accepts_gives_the_same_capacity(options):
    report = parse(options)
    assert report.errors == ()
    assert totals(report) == {A: both(1), B: both(2)}
    assert totals(report) == in_tree_totals(options)


@pytest.mark.parametrize(
    'options', ['', 'enable-chassis-as-gw', BW, f'{BW}=', f'{BW}="",{PLACES}']
)
def test_no_bandwidth_is_no_capacity(options):
    report = parse(options, mappings='not a mapping')
    assert (totals(report), report.errors) == ({}, ())
    assert not report.freezes(A)


@pytest.mark.parametrize(
    ('amount', 'place', 'option', 'words'),
    [
        (';br-b:10G:10G', ';br-b:cmp1', BW, "'br-b:10G:10G', which is not"),
        (';br-b:2', ';br-b:cmp1', BW, "'br-b:2', which is not BRIDGE:EGRESS"),
        (';br-b:-2:2', ';br-b:cmp1', BW, "'br-b:-2:2'"),
        (';br-b:2.0:2', ';br-b:cmp1', BW, "'br-b:2.0:2'"),
        (';br-b:2:2,000', ';br-b:cmp1', BW, "'br-b:2:2,000'"),
        (';br-b=2:2', ';br-b:cmp1', BW, "'br-b=2:2'"),
        (';br-b 2 2', ';br-b:cmp1', BW, "'br-b 2 2'"),
        (';br-b:2:9999999999', ';br-b:cmp1', BW, '9999999999'),
        ('; br-b:2:2', ';br-b:cmp1', BW, 'takes the space'),
        (';br-b:2:2"', ';br-b:cmp1', BW, 'quotation mark'),
        (';br-b:2:2;br-b:3:3', ';br-b:cmp1', BW, 'twice'),
        (',br-b:2:2', ',br-b:cmp1', BW, 'commas only between options'),
        (';br-b:2:2', '', HV, "Add 'br-b:HYPERVISOR'"),
        (';br-b:2:2', ',br-b:cmp1', HV, 'commas only between options'),
        (';br-b:2:2', ';br-b:cmp1"', HV, 'quotation mark'),
        (';br-b:2:2', ';br-b:', HV, "'br-b:', which is not"),
        (';br-b:2:2', ';br-b:cmp1;br-b:cmp2', HV, 'twice'),
    ],
)
def test_a_malformed_bridge_is_held_alone(amount, place, option, words):
    report = parse(f'{BW}=br-a:1:1{amount},{HV}=br-a:cmp1{place}')
    assert totals(report) == {A: both(1)}
    assert report.freezes(B) and not report.freezes(A)
    (error,) = report.errors
    assert error.code is ErrorCode.INVALID_REPORT
    assert error.message.startswith(f'{option}: ')
    assert "'br-b'" in error.message and words in error.message


@pytest.mark.parametrize(
    'mappings',
    [
        'physnet0:br-a',
        'physnet0:br-a,br-b',
        'physnet0:br-a,physnet1:br-b,physnet2:br-b',
    ],
)
def test_a_bridge_needs_one_mapping(mappings):
    report = parse(f'{AMOUNTS},{PLACES}', mappings)
    assert totals(report) == {A: both(1)}
    assert report.freezes(B)
    assert 'mapp' in report.errors[0].message


@pytest.mark.parametrize(
    ('options', 'words'),
    [
        (f'{AMOUNTS.upper()},{PLACES}', f'Write {BW}'),
        (f'{AMOUNTS.replace("_", "-")},{PLACES}', f'Write {BW}'),
        (f'{BW[:-1]}=br-a:1:1,{PLACES}', f'Write {BW}'),
        (f'{BW}:br-a:1:1;br-b:2:2,{PLACES}', f'Write {BW}=ITEM'),
        (f'{AMOUNTS};{PLACES}', 'BRIDGE:HYPERVISOR'),
        (f'{AMOUNTS},{PLACES},{DEFAULTS}=reserved:1%', "'reserved:1%'"),
        (f'{AMOUNTS},{PLACES},{DEFAULTS}=min_unit', "'min_unit'"),
        (f'{AMOUNTS},{PLACES},{DEFAULTS}=allocation_ratio:nan', 'nan'),
        (f'{AMOUNTS},{PLACES},x={"x" * 16384}', 'the limit is 16384'),
        (f'{BW}={"x:1;" * 4000},{PLACES}', "'x:1'"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_unreadable_option_holds_every_bridge(options, words):
    report = parse(options)
    assert totals(report) == {}
    assert report.freezes(A) and report.freezes(B)
    assert any(words in error.message for error in report.errors)


def test_inventory_defaults_apply_and_an_unknown_one_is_named():
    fields = (
        'reserved:0;allocation_ratio: 1.5;min_unit:9;min_unit:1;stepsize:2'
    )
    report = parse(f'{AMOUNTS},{PLACES},{DEFAULTS}={fields}')
    inventory = report.offers[A].inventories[EGRESS]
    assert (inventory.allocation_ratio, inventory.min_unit) == (1.5, 1)
    (error,) = report.errors
    assert "'stepsize:2' is none of" in error.message


NOISE = st.sampled_from(
    [*',;:= "\'\n-0', BW, HV, DEFAULTS, 'br-a', 'br-b', 'reserved', '9' * 5000]
) | st.text(max_size=3)


@st.composite
def mistyped(draw):
    text = (
        f'enable-chassis-as-gw,{AMOUNTS};rp_tunnelled:30:,'
        f'{PLACES};rp_tunnelled:cmp2,{DEFAULTS}=min_unit:1'
    )
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(text) + 1)))
        end = start + draw(st.integers(0, 2))
        text = text[:start] + draw(NOISE) + text[end:]
    return text


@hypothesis.settings(max_examples=600)
@hypothesis.given(mistyped())
def test_any_text_gives_what_ml2_gives_or_an_error(options):
    report, theirs = parse(options), in_tree_totals(options)
    ours = totals(report)
    if theirs is not None:
        assert ours.items() <= theirs.items()
        assert all(map(report.freezes, theirs.keys() - ours.keys()))
        assert ours == theirs or report.errors
    for error in report.errors:
        assert error.code is ErrorCode.INVALID_REPORT
        assert error.message.isprintable() and len(error.message) < 1500


@hypothesis.settings(max_examples=300)
@hypothesis.given(*[st.lists(NOISE, max_size=25).map(''.join)] * 2)
def test_no_text_raises(options, mappings):
    report = parse(options, mappings)
    assert {error.code for error in report.errors} <= {
        ErrorCode.INVALID_REPORT
    }


RATE, DIRECTED = cms_options.RATES
RATE_DEFAULTS = 'resource_provider_packet_processing_inventory_defaults'
AGENT = ProviderKey('cmp1')


@pytest.mark.parametrize(
    ('options', 'rates'),
    [
        (f'{RATE}=cmp1:5000', {PACKETS: 5000}),
        (f' {RATE}= cmp1 : 5000 ;', {PACKETS: 5000}),
        (f'{RATE}=:5000,{DIRECTED}=', {PACKETS: 5000}),
        (f'{DIRECTED}=cmp1:7:', {'NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC': 7}),
        (f'{RATE}=cmp1:0', None),
        (f'{RATE_DEFAULTS}=reserved:1', None),
    ],
)
def test_a_packet_rate(options, rates):
    options = f'{options},{AMOUNTS},{PLACES}'
    report = parse(options)
    found = totals(report)
    assert (found.pop(AGENT, None), report.errors) == (rates, ())
    assert found == in_tree_totals(options) == {A: both(1), B: both(2)}


def test_a_rate_with_no_bridge_is_the_host_s_and_has_its_own_defaults():
    options = f'{RATE}=:9,{RATE_DEFAULTS}=reserved:2,{DEFAULTS}=reserved:1'
    stored = json.dumps(cms_options.split(other_config(options), 'cmp1'))
    offer = parse_report(SOURCE.parse('cmp1', stored)).offers[AGENT]
    assert offer.inventories[PACKETS].capacity == 7


@pytest.mark.parametrize(
    ('options', 'named'),
    [
        (f'{RATE}=cmp1:5k', "'5k'"),
        (f'{RATE}=cmp1:-5', "'-5'"),
        (f'{RATE}=cmp1:5,000', "'000'"),
        (f'{RATE}=5000', 'HYPERVISOR:KPPS'),
        (f'{RATE}=cmp1:1:2', 'HYPERVISOR:KPPS'),
        (f'{RATE}="cmp1:5"', 'HYPERVISOR:KPPS'),
        (f'{RATE}:cmp1:5', 'outside the option'),
        (f'{RATE}=cmp1:5;:6', 'second time'),
        (f'{DIRECTED}=cmp1:5', 'HYPERVISOR:EGRESS:INGRESS'),
        (f'{RATE}=cmp1:5,{DIRECTED}=cmp1:5:5', 'cannot stand beside'),
        (
            f'{RATE}s=cmp1:5'.replace('processing', 'procesing'),
            f'Write {RATE}',
        ),
        (f'{RATE}=cmp1:5,{RATE_DEFAULTS}=reserved:x', 'reserved:N'),
        (f'{RATE}=cmp1:5,{RATE_DEFAULTS}=reserved:6', 'over its total'),
    ],
)
def test_a_malformed_rate_holds_back_that_rate_alone(options, named):
    options = f'{AMOUNTS},{PLACES},{options}'
    report = parse(options)
    (error,) = report.errors
    assert named in error.message
    assert report.freezes(AGENT) and not report.freezes(A)
    assert (
        totals(report) == in_tree_totals(options) == {A: both(1), B: both(2)}
    )


def test_a_fault_of_every_bridge_leaves_the_rate():
    report = parse(f'{AMOUNTS},{PLACES},{DEFAULTS}=reserved:x,{RATE}=cmp1:5')
    assert totals(report) == {AGENT: {PACKETS: 5}}
    assert parse(f'{RATE}=cmp1:5,' + 'x' * 20_000).freezes(AGENT)
