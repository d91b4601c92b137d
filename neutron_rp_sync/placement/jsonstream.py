"""Read a long JSON listing item by item, without ever holding it whole."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

_BETWEEN_ITEMS = re.compile(r'[\s,]*')
_LONGEST_ITEM = 1 << 16


class NotAWholeList(ValueError):
    pass


def items(chunks: Iterable[bytes], key: str) -> Iterator[Any]:
    """Yield the objects of ``{"<key>": [{...}, ...]}``.

    :raises NotAWholeList: if the text is anything else, or is cut short. A
        part of a listing must never pass for the whole.
    """
    opening = re.compile(rf'\s*\{{\s*"{re.escape(key)}"\s*:\s*\[')
    decode = json.JSONDecoder().raw_decode
    text, opened = '', False
    pieces = codecs.iterdecode(chunks, 'utf-8', 'replace')
    for piece in pieces:
        text += piece
        position = 0
        if not opened and (match := opening.match(text)):
            opened, position = True, match.end()
        while opened:
            gap = _BETWEEN_ITEMS.match(text, position)
            position = gap.end() if gap else position
            if text.startswith(']', position):
                # Reading to the end lets the connection be used again.
                for _ in pieces:
                    pass
                return
            try:
                item, position = decode(text, position)
            except ValueError:
                break  # The rest of this item is in the next piece.
            yield item
        text = text[position:]
        if len(text) > _LONGEST_ITEM:
            break
    raise NotAWholeList(f'not a whole list of {key}')
