"""What is stored as JSON opens whole, or counts as absent."""

import dataclasses
import hashlib
import json
import typing
from collections.abc import Mapping, Sequence

from neutron_rp_sync.model import stored
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.reporters.last_written import LastWritten, WrittenTree
from tests.harness.cloud import EGRESS
from tests.harness.tables import table
from tests.harness.values import BR_A, record


class Pair(typing.NamedTuple):
    name: str
    size: int | None = 1


@dataclasses.dataclass
class Box:
    pairs: Sequence[Pair]
    ratios: Mapping[str, float] = dataclasses.field(default_factory=dict)


@table(
    {
        'a tuple': (Pair, '["a", 2]', Pair('a', 2)),
        'null, where it may be': (Pair, '["a", null]', Pair('a', None)),
        'of an earlier release': (Pair, '["a"]', Pair('a', 1)),
        'of a later release': (Pair, '["a", 2, "new"]', Pair('a', 2)),
        'a later field': (Box, '{"pairs": [], "new": 1}', Box([])),
        'a whole number for a float': (
            Box,
            '{"pairs": [], "ratios": {"a": 2}}',
            Box([], {'a': 2.0}),
        ),
        'no text': (Box, None, None),
        'cut short': (Box, '{"pairs": [["a', None),
        'a field is missing': (Box, '{}', None),
        'a number for an object': (Box, '5', None),
        'null, where it may not be': (Pair, '[null]', None),
        'text for a list': (Sequence[str], '"ab"', None),
        'a list for a mapping': (Box, '{"pairs": [], "ratios": []}', None),
        'a wrong type deep inside': (Box, '{"pairs": [["a", "2"]]}', None),
        'nested without end': (Box, '[' * 100_000, None),
    }
)
def test_loading(kind, text, expected):
    assert stored.load(kind, text) == expected


def test_a_value_is_stored_as_ascii_and_comes_back():
    box = Box([Pair('\N{ROCKET}', 2)], {'ü': 1.5})
    assert stored.dump(box).isascii()
    assert stored.load(Box, stored.dump(box)) == box


def test_a_digest_is_the_same_in_every_release():
    """Or an upgrade would make every agent sync again."""
    expected = hashlib.sha256(b'["x", {"a": 1, "b": null}]').hexdigest()[:32]
    assert stored.make_digest('x', {'b': None, 'a': 1}) == expected


RECORD = record(parent='agent', generation=7, reserved={EGRESS: 5})
TREE = WrittenTree('root', 'CMP1', {'a': RECORD}, ['old'])
WRITTEN = LastWritten({'cmp1': TREE, 'lost': WrittenTree()})


@table(
    {
        'whole': ({}, TREE),
        'a later release added to it': (
            {'colour': 'blue', 'records': {'a': [*RECORD, 'new']}},
            TREE,
        ),
        'the records are a number': ({'records': 5}, WrittenTree()),
        'a device is a list': (
            {'records': {'a': [['br-a'], *RECORD[1:]]}},
            WrittenTree(),
        ),
        'the root is a list': ({'root_uuid': []}, WrittenTree()),
    }
)
def test_a_damaged_tree_keeps_its_name_and_harms_no_other(edit, expected):
    trees = {'cmp1': vars(TREE) | edit, 'other': vars(TREE)}
    loaded = LastWritten.load(json.dumps(trees))
    assert loaded.trees == {'cmp1': expected, 'other': TREE}


@table(
    {
        'as written': ({}, True, True),
        'another generation': ({'generation': 8}, True, False),
        'renamed': ({'name': 'other'}, False, False),
        'moved': ({'parent': 'other'}, False, False),
    }
)
def test_a_record_against_a_listing(changes, in_place, unchanged):
    listed = Provider('a', RECORD.name, 'agent', 7)._replace(**changes)
    assert RECORD.is_in_place(listed) is in_place
    assert RECORD.is_unchanged(listed) is unchanged


@table(
    {
        'open': ({}, True),
        'closed whole': ({'closed': 'agent_down'}, True),
        'pinned': ({'in_use': 'It has more allocated.'}, False),
        'with a reservation': ({'reserved': {EGRESS: 5}}, False),
        'closed, with only what is free reserved': ({'watched': True}, False),
        'frozen': ({'frozen': True}, False),
    }
)
def test_whether_a_generation_proves_a_provider_right(fields, expected):
    assert record(**fields).is_settled is expected


def test_invalidating_forgets_generations_and_keeps_the_rest():
    doubted = RECORD._replace(generation=None)
    assert WRITTEN.invalidate().trees == {
        'cmp1': WrittenTree(None, None, {'a': doubted}, ['old']),
        'lost': WrittenTree(),
    }
    two = WRITTEN.with_provider('cmp1', 'b', RECORD)
    assert list(two.invalidate_provider('cmp1', 'a').providers()) == [
        ('a', BR_A, doubted),
        ('b', BR_A, RECORD),
    ]
    assert two.invalidate_provider('unknown', 'a') == two


def test_no_text_or_damaged_text_is_no_record():
    assert LastWritten.load(None) == LastWritten.load('{') == LastWritten()


def test_a_root_is_lacking_only_if_it_was_looked_for():
    names = 'cmp1', 'lost', 'unknown'
    assert [name for name in names if WRITTEN.lacks_root(name)] == ['lost']
