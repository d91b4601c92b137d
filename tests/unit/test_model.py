"""Names, amounts, inventories, and the messages of errors."""

import dataclasses
import uuid

from neutron_rp_sync.model import amounts, problems
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.model.problems import Problem
from neutron_rp_sync.model.providers import Inventory, Provider, Summary, Usage
from tests.harness.cloud import EGRESS, INGRESS, PACKETS
from tests.harness.tables import table
from tests.harness.values import AGENT, BR_A, OVS

BANDWIDTHS = 'resource_provider_bandwidths'
HYPERVISORS = 'resource_provider_hypervisors'
RATE = 'resource_provider_packet_processing_without_direction'
REQUEST, OTHER_REQUEST = (f'req-{uuid.UUID(int=n)}' for n in (1, 2))


@table(
    {
        'an agent': (AGENT, 'cmp1:Open vSwitch agent', 'cmp1'),
        'a device': (BR_A, 'cmp1:Open vSwitch agent:br-a', 'cmp1:br-a'),
    }
)
def test_a_name_and_a_uuid_are_the_in_tree_plugins(key, name, hashed):
    assert OVS.provider_name(*key) == name
    assert OVS.provider_uuid(*key) == str(uuid.uuid5(OVS.namespace, hashed))


@table(
    {
        "Nova's": ('cmp1', AGENT),
        'of another type': ('cmp1:NIC Switch agent', AGENT),
        'renamed': ('cmp1:Open vSwitch agent:br-b', BR_A),
        'no colon before the device': ('cmp1:Open vSwitch agent-br-a', BR_A),
        'an empty device': ('cmp1:Open vSwitch agent:', AGENT),
        'an empty hypervisor': (':Open vSwitch agent', ('', None)),
    }
)
def test_a_uuid_of_ours_under_a_foreign_name_is_not_placed(name, key):
    listed = Provider(OVS.provider_uuid(*key), name, None, 0)
    assert OVS.identify(listed) is None


@table(
    {
        'more': ({'a': 5}, {'a': 2}, {'a': 7}, {'a': 3}),
        'as much': ({'a': 5}, {'a': 5}, {'a': 10}, {}),
        'less': ({'a': 2}, {'a': 5}, {'a': 7}, {}),
        'other classes': ({'a': 2}, {'b': 5}, {'a': 2, 'b': 5}, {'a': 2}),
    }
)
def test_amounts(first, second, total, excess):
    assert amounts.total([first, second]) == total
    assert amounts.excess(first, second) == excess


def test_our_amounts_are_bandwidths_and_packet_rates_above_0():
    held = {EGRESS: 1, INGRESS: 0, PACKETS: 2, 'VCPU': 3}
    assert amounts.ours(held) == {EGRESS: 1, PACKETS: 2}


@table(
    {
        'equal': (Inventory(100, 10), 90, True),
        'one off': (Inventory(100, 10), 89, False),
        'cut from a float': (Inventory(100, allocation_ratio=0.7), 69, True),
        'six digits': (
            Inventory(10**7, allocation_ratio=1 / 3),
            3333330,
            True,
        ),
        'too far': (Inventory(100, 10, allocation_ratio=2), 178, False),
    }
)
def test_an_inventory_against_a_summarys_capacity(inventory, found, same):
    assert inventory.has_capacity(found) is same


@table(
    {
        'one class is free': ({EGRESS: (5, 5), PACKETS: (5, 4)}, True),
        'over capacity': ({EGRESS: (0, 5)}, False),
        "only an operator's class": ({'CUSTOM_QUEUES': (8, 0)}, False),
    }
)
def test_whether_a_port_could_land(usages, expected):
    resources = {name: Usage(*each) for name, each in usages.items()}
    assert Summary(resources=resources).has_room is expected


def test_a_uuid_is_written_as_nova_writes_it():
    made = uuid.UUID(int=0xABC)
    spellings = str(made), str(made).upper(), made.hex, f'{made}\n'
    assert list(filter(is_uuid, spellings)) == [str(made)]


def conflict(message):
    return Problem('provider_conflict', message)


@table(
    {
        'none': ([], None),
        'twice the same': ([conflict('A.')] * 2, conflict('A.')),
        "the code is the first on the manual's page": (
            [
                Problem('placement_rejected', 'A.'),
                Problem('invalid_report', 'B.'),
                conflict('C.'),
            ],
            Problem('invalid_report', 'B. C. A.'),
        ),
        'eight': (
            [conflict(str(n)) for n in range(8)],
            conflict('0 1 2 3 4 5 6 7'),
        ),
        'too many': (
            [conflict(str(n)) for n in range(10)],
            conflict('0 1 2 3 4 5 6 7 There are 2 more errors.'),
        ),
    }
)
def test_the_errors_of_an_attempt_make_one(errors, expected):
    assert problems.summarize(errors) == expected


@table(
    {
        'another request id': (f'No ({OTHER_REQUEST}).', True),
        'another cause': (f'Never ({REQUEST}).', False),
        'nothing is stored': (None, False),
    }
)
def test_whether_an_error_repeats(before, expected):
    assert conflict(f'No ({REQUEST}).').repeats(before) is expected


@table(
    {
        'credentials in a URL': ('http://me:p@ss@host/a', 'http://host/a'),
        'a password': ('{"password": "secret"}', '{"password": "***"}'),
        'several lines': ('one\n  two.', 'one two'),
        'a control code': ('a\x1b[2J', r'a\x1b[2J'),
        'too long': ('x' * 9999, 'x' * 600),
    }
)
def test_foreign_text_is_made_harmless(text, shown):
    for problem in (
        problems.placement_unreachable('there', text),
        problems.keystone_unreachable('there', text),
        problems.placement_auth_failed(text),
        problems.placement_rejected('read', 500, text, None),
        problems.explain(ValueError(text)),
    ):
        assert f': {shown}. ' in problem.message


def test_only_a_foreign_exception_is_an_internal_error():
    assert problems.explain(problems.Stale(conflict('A.'))) == conflict('A.')
    found = problems.explain(KeyError())
    assert found.code == 'internal_error'
    assert 'KeyError' in found.message


@table(
    {
        'no near match': ([HYPERVISORS], [], None, 'nova-compute', 'It has'),
        'a near match': (
            [HYPERVISORS],
            ['cmp1.example.org'],
            None,
            "It has 'cmp1.example.org'.",
            'nova-compute',
        ),
        'a bridge names it': (
            [HYPERVISORS],
            [],
            None,
            f'runs no servers, remove {BANDWIDTHS} from',
            "':5000'",
        ),
        'a rate names it': ([RATE], [], None, "':5000'", 'default_hypervisor'),
        'both do': (
            [HYPERVISORS, RATE],
            [],
            None,
            f'remove {BANDWIDTHS} and {RATE} from',
            'correct',
        ),
        'a chassis': (
            [HYPERVISORS],
            [],
            'ovn-cms-options',
            'correct ovn-cms-options',
            'default_hypervisor',
        ),
    }
)
def test_the_cure_for_a_missing_hypervisor(options, near, place, said, unsaid):
    naming = dataclasses.replace(OVS, configured_in=place)
    found = problems.hypervisor_not_found('cmp1', options, near, naming)
    for words in ("named 'cmp1'", *options, said):
        assert words in found.message
    assert unsaid not in found.message


@table(
    {
        'an agent': (
            None,
            'Correct the configuration of the agent and restart it',
        ),
        'a chassis': ('ovn-cms-options', 'Correct ovn-cms-options;'),
    }
)
def test_the_cure_for_an_invalid_report(place, words):
    assert words in problems.invalid_report('a', 'b', 'c', place).message
