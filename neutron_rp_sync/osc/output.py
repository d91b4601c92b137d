"""Base commands: readable tables, raw machine formats, and exit codes."""

import argparse
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cliff import columns
from osc_lib import exceptions
from osc_lib.command import command

from neutron_rp_sync.osc import arguments, layout
from neutron_rp_sync.osc.client import Client, Resource
from neutron_rp_sync.text import printable, quote

Lines = Callable[[Any], Iterable[str]]
Table = tuple[Sequence[str], Iterable[Any]]

_FORMULA_STARTS = ('=', '+', '-', '@')


class _Cell(columns.FormattableColumn):  # type: ignore[type-arg]
    def __init__(self, value: object, lines: Iterable[str]) -> None:
        super().__init__(value)
        self._text = '\n'.join(map(printable, lines))

    def human_readable(self) -> str:
        return self._text


def cell(args: argparse.Namespace, value: Any, lines: Lines | None) -> Any:
    """Prepare a value for the chosen format. No control code gets through."""
    if args.formatter in ('json', 'yaml'):
        return value  # These formatters escape control codes themselves.
    if args.formatter == 'table' and lines:
        return _Cell(value, () if value in (None, '') else lines(value))
    if args.formatter == 'table' and value is None:
        return ''
    if not isinstance(value, str):
        return value
    text = printable(value)
    if args.formatter == 'csv' and text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"  # A spreadsheet would run the text as a formula.
    return text


def _flatten(args: argparse.Namespace, field: str, value: Any) -> Any:
    """Return one word for a value, so that awk can count the columns."""
    if args.formatter not in ('value', 'csv'):
        return value
    if field == 'agent_type':
        value = arguments.SHORT_AGENT_TYPES.get(value, value)
    elif isinstance(value, dict):
        value = ','.join(f'{key}={each}' for key, each in value.items())
    elif isinstance(value, list):
        value = ','.join(map(str, value))
    return '-' if args.formatter == 'value' and value in (None, '') else value


def heading(field: str) -> str:
    return ' '.join(
        'ID' if word == 'id' else word.capitalize()
        for word in field.split('_')
    )


def paragraphs(stream: Any, texts: Iterable[str], always: bool = False) -> str:
    """Join texts as lines, wrapped on a terminal or if ``always`` is set."""
    lines = map(printable, texts)
    if not (always or stream.isatty()):
        return '\n'.join(lines)
    width = layout.width_of(stream) - 1
    return '\n'.join(layout.fold(line, width) for line in lines)


def _text(value: Any) -> str:
    return value.human_readable() if isinstance(value, _Cell) else str(value)


def is_plain_table(args: argparse.Namespace) -> bool:
    return args.formatter == 'table' and not args.columns


def _sort_key(value: Any) -> tuple[Any, ...]:
    """Order values of any shape: numbers as numbers, and None last."""
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, str):
        return 1, value
    if isinstance(value, dict):
        # Sort by ``used`` first, since the cell reads "used / total".
        value = [value.get('used'), *value.values()]
    return (3,) if value is None else (2, [_sort_key(v) for v in value])


class Reporting:
    """A mixin that prints the result, then a footer, notes and failures."""

    app: Any
    takes: Sequence[arguments.Argument] = ()
    # Lines for stdout, printed under the default table only.
    footer: list[str]
    # Lines for stderr that do not affect the exit code.
    notes: list[str]
    # Lines for stderr. If there is any, the exit code is 1.
    failures: list[str]

    @functools.cached_property
    def client(self) -> Client:
        return Client(self.app)

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)  # type: ignore[misc]
        for argument in self.takes:
            argument(parser)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        self.footer, self.notes, self.failures = [], [], []
        status: int = super().run(parsed_args)  # type: ignore[misc]
        if self.footer and is_plain_table(parsed_args):
            text = paragraphs(self.app.stdout, self.footer, always=True)
            self.app.stdout.write(f'\n{text}\n')
        self.app.stdout.flush()
        if self.notes:
            text = paragraphs(self.app.stderr, dict.fromkeys(self.notes))
            self.app.stderr.write(f'{text}\n')
        if self.failures:
            raise exceptions.CommandError(
                paragraphs(self.app.stderr, dict.fromkeys(self.failures))
            )
        return status

    def width(self, args: argparse.Namespace) -> int:
        return int(args.max_width) or layout.width_of(self.app.stdout)

    @contextlib.contextmanager
    def tolerating_failure(self) -> Iterator[None]:
        """Add a CommandError to ``failures``, and let the command go on."""
        try:
            yield
        except exceptions.CommandError as error:
            self.failures.extend(str(error).splitlines())


class Lister(Reporting, command.Lister):
    # What to say in place of an empty table.
    when_empty = ''
    # Whether -f value and -f csv get one word for a list or a dict. Otherwise
    # they print it as Python does.
    flat = True
    # The field whose UUIDs are cut to 8 characters if the table is too wide.
    shortens = 'consumer_id'

    @property
    def need_sort_by_cliff(self) -> bool:
        return False  # cliff would sort by a cell's text, not by its value.

    def table(
        self,
        args: argparse.Namespace,
        resources: Iterable[Resource],
        fields: Sequence[str],
        brief: Sequence[str],
        renderers: Mapping[str, Lines],
        in_words: Callable[[Resource], Resource] | None = None,
    ) -> Table:
        """Return the headings and the sorted, formatted rows for cliff.

        :param fields: the columns for -c and for machine-readable formats.
        :param brief: the columns of the default table.
        :param in_words: rewrites a row for a table, once the rows are sorted.
        """
        ordered = self._sorted(args, resources, fields)
        if in_words and args.formatter == 'table':
            ordered = list(map(in_words, ordered))
        if is_plain_table(args):
            fields = brief
        elif args.formatter == 'table':
            # Let -c select the default table's columns too.
            fields = list(dict.fromkeys([*fields, *brief]))
        rows = [
            [
                cell(
                    args,
                    _flatten(args, f, row.get(f)) if self.flat else row.get(f),
                    renderers.get(f),
                )
                for f in fields
            ]
            for row in ordered
        ]
        if is_plain_table(args):
            rows = self._narrow(fields, rows, self.width(args))
        return [heading(field) for field in fields], rows

    def _narrow(
        self, fields: Sequence[str], rows: list[list[Any]], width: int
    ) -> list[list[Any]]:
        texts = [[*map(heading, fields)], *([*map(_text, r)] for r in rows)]
        if layout.fits(texts, width):
            return rows
        if self.shortens in fields:
            index = fields.index(self.shortens)
            for row in texts:
                row[index] = layout.shorten_id(row[index])
        return layout.wrap_cells(texts, width)[1:]

    def _sorted(
        self,
        args: argparse.Namespace,
        resources: Iterable[Resource],
        fields: Sequence[str],
    ) -> list[Resource]:
        keys = []
        for typed in args.sort_columns:
            if (field := arguments.code(typed)) in fields:
                keys.append(field)
            else:
                self.notes.append(
                    f'There is no column {quote(typed)} to sort by. There '
                    f'are {", ".join(map(heading, fields))}.'
                )
        return sorted(
            resources,
            key=lambda row: [_sort_key(row.get(key)) for key in keys],
            reverse=args.sort_direction == 'desc',
        )

    def produce_output(
        self, parsed_args: argparse.Namespace, column_names: Any, data: Any
    ) -> int:
        if data or parsed_args.formatter != 'table':
            return int(super().produce_output(parsed_args, column_names, data))
        if self.when_empty and not self.failures:
            text = paragraphs(self.app.stdout, [self.when_empty], always=True)
            self.app.stdout.write(f'{text}\n')
        return 0


class ShowOne(Reporting, command.ShowOne):
    def record(
        self,
        args: argparse.Namespace,
        resource: Resource,
        renderers: Mapping[str, Lines],
    ) -> Table:
        values = [cell(args, v, renderers.get(k)) for k, v in resource.items()]
        if is_plain_table(args):
            # ``wrap_cells`` never breaks a heading. Pass the longest field
            # name as the heading, so that no field name is broken.
            rows = [(max(resource, key=len), '')]
            rows += zip(resource, map(_text, values), strict=True)
            wrapped = layout.wrap_cells(rows, self.width(args))
            values = [text for _, text in wrapped[1:]]
        return list(resource), values
