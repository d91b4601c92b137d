"""Fit text and tables into the width of a terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

_UUID = re.compile(r'[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')
_COMMAND = re.compile(r'"openstack [^"]*"')
_NARROWEST = 8
# A cell breaks at a space, or after a dot in a host's name.
_BREAK = re.compile(r'(\s+|(?<=\w\.)(?=[a-z]))')


class _CellWrapper(textwrap.TextWrapper):
    wordsep_simple_re = _BREAK


def width_of(stream: Any) -> int:
    return shutil.get_terminal_size().columns if stream.isatty() else 80


def fold(line: str, width: int) -> str:
    """Break a printable line between words, but not within a short command."""

    def glue(command: re.Match[str]) -> str:
        fits = len(command[0]) <= width - 6
        return command[0].replace(' ', '\0') if fits else command[0]

    margin = len(line) - len(line.lstrip(' |`'))
    return textwrap.fill(
        _COMMAND.sub(glue, line),
        width,
        subsequent_indent=line[:margin].replace('`', ' ') + '  ',
        break_long_words=False,
        break_on_hyphens=False,
    ).replace('\0', ' ')


def shorten_id(text: str) -> str:
    return text[:8] if _UUID.fullmatch(text) else text


def fits(rows: Sequence[Sequence[str]], width: int) -> bool:
    return sum(map(_longest_line, zip(*rows, strict=True))) <= _room(
        rows, width
    )


def wrap_cells(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    """Wrap a table's cells to fit ``width``; if impossible, leave them.

    :param rows: the first row has the headings, which are never broken.
    """
    columns = list(zip(*rows, strict=True))
    widths = [_longest_line(column) for column in columns]
    words = [
        {w for cell in column for w in _BREAK.split(cell)}
        for column in columns
    ]
    ids = [[w for w in each if _UUID.search(w)] for each in words]
    # First break only between words. If the table is still too wide, also
    # break within words, except UUIDs.
    for whole in (words, ids):
        floors = [
            max(len(heading), _NARROWEST, *map(len, kept))
            for heading, kept in zip(rows[0], whole, strict=True)
        ]
        while sum(widths) > _room(rows, width) and (
            wide := [n for n, floor in enumerate(floors) if widths[n] > floor]
        ):
            widths[max(wide, key=widths.__getitem__)] -= 1
    if sum(widths) > _room(rows, width):
        return [list(row) for row in rows]
    return [list(map(_wrap, row, widths)) for row in rows]


def _room(rows: Sequence[Sequence[str]], width: int) -> int:
    return width - 3 * len(rows[0]) - 1  # Less the borders.


def _longest_line(cells: Iterable[str]) -> int:
    return max(len(line) for cell in cells for line in cell.split('\n'))


def _wrap(cell: str, width: int) -> str:
    # A host's name is there to be copied, so it stays whole if it can.
    words_fit = all(len(word) <= width for word in cell.split())
    wrapper = textwrap.TextWrapper if words_fit else _CellWrapper
    return '\n'.join(
        wrapper(width, break_on_hyphens=False).fill(line)
        if len(line) > width
        else line
        for line in cell.split('\n')
    )
