"""Base commands: readable tables, raw machine formats, and exit codes."""

import argparse
import shutil
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from cliff import columns
from osc_lib import exceptions
from osc_lib.command import command

from neutron_rp_sync.osc.client import Client, Resource
from neutron_rp_sync.text import printable

Lines = Callable[[Any], Iterable[str]]
Table = tuple[Sequence[str], Iterable[Any]]


class _Cell(columns.FormattableColumn):  # type: ignore[type-arg]
    def __init__(self, value: object, lines: Iterable[str]) -> None:
        super().__init__(value)
        self._text = '\n'.join(map(printable, lines))

    def human_readable(self) -> str:
        return self._text

    def __lt__(self, other: Any) -> bool:
        return bool(self._text < other._text)


def cell(args: argparse.Namespace, value: Any, lines: Lines | None) -> Any:
    """Prepare a value for the chosen format. No control code gets through."""
    if args.formatter in ('json', 'yaml'):
        return value  # They escape for themselves.
    if args.formatter == 'table' and lines:
        return _Cell(value, lines(value) if value else ())
    if args.formatter == 'table' and value is None:
        return ''
    return printable(value) if isinstance(value, str) else value


def heading(field: str) -> str:
    return ' '.join(
        'ID' if word == 'id' else word.capitalize()
        for word in field.split('_')
    )


def paragraphs(stream: Any, texts: Iterable[str]) -> str:
    """Put each text on a line; for a terminal, fold it between words."""
    lines = map(printable, texts)
    if not stream.isatty():
        return '\n'.join(lines)
    folder = textwrap.TextWrapper(
        shutil.get_terminal_size().columns - 1,
        subsequent_indent='  ',
        break_long_words=False,
        break_on_hyphens=False,
    )
    return '\n'.join(map(folder.fill, lines))


def is_plain_table(args: argparse.Namespace) -> bool:
    return args.formatter == 'table' and not args.columns


class _Reporting:
    """Prints what it has, and only then fails for what went wrong."""

    app: Any
    failures: list[str]

    @property
    def client(self) -> Client:
        return Client(self.app)

    def run(self, parsed_args: argparse.Namespace) -> int:
        self.failures = []
        status: int = super().run(parsed_args)  # type: ignore[misc]
        if self.failures:
            raise exceptions.CommandError(
                paragraphs(self.app.stderr, self.failures)
            )
        return status


class Lister(_Reporting, command.Lister):
    # What to say in place of an empty table.
    when_empty = ''

    def table(
        self,
        args: argparse.Namespace,
        resources: Iterable[Resource],
        fields: Sequence[str],
        brief: Sequence[str],
        renderers: Mapping[str, Lines],
    ) -> Table:
        """Give ``brief`` to a plain table, and ``fields`` to all else."""
        if is_plain_table(args) and not args.sort_columns:
            fields = brief
        rows = [
            [cell(args, each.get(f), renderers.get(f)) for f in fields]
            for each in resources
        ]
        return [heading(field) for field in fields], rows

    def produce_output(
        self, parsed_args: argparse.Namespace, column_names: Any, data: Any
    ) -> int:
        if data or parsed_args.formatter != 'table':
            return int(super().produce_output(parsed_args, column_names, data))
        if self.when_empty and not self.failures:
            self.app.stdout.write(self.when_empty + '\n')
        return 0


class ShowOne(_Reporting, command.ShowOne):
    def record(
        self,
        args: argparse.Namespace,
        resource: Resource,
        renderers: Mapping[str, Lines],
    ) -> Table:
        return list(resource), [
            cell(args, value, renderers.get(field))
            for field, value in resource.items()
        ]
