import json

import hypothesis
import pytest
from hypothesis import strategies as st

from neutron_rp_sync.placement import jsonstream

ITEMS = st.lists(
    st.dictionaries(st.text(), st.text() | st.integers()), max_size=4
)


def chunks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@hypothesis.given(ITEMS, st.integers(1, 40), st.sampled_from([None, 2]))
def test_any_cut_into_chunks_gives_the_same_items(items, size, indent):
    data = json.dumps({'k': items}, ensure_ascii=False, indent=indent).encode()
    assert list(jsonstream.items(chunks(data, size), 'k')) == items


def test_a_listing_that_is_cut_short_raises():
    data = b'{"k": [{"a": "]"}, {"b": [2]}]'
    for end in range(len(data)):
        with pytest.raises(ValueError, match='not a whole list'):
            list(jsonstream.items([data[:end]], 'k'))


@pytest.mark.parametrize(
    'data', [b'<html>', b'{"other": []}', b'{"k": {}}', b'[]']
)
def test_anything_else_raises(data):
    with pytest.raises(ValueError, match='not a whole list'):
        list(jsonstream.items([data], 'k'))
