"""``network agent sync status`` and ``network agent sync metrics``."""

import argparse
from collections.abc import Iterator
from typing import NoReturn

from osc_lib.command import command

from neutron_rp_sync.codes import Level
from neutron_rp_sync.osc import output
from neutron_rp_sync.osc.client import METRICS, STATUSES, Client, Resource
from neutron_rp_sync.text import duration, printable

# Nagios' exit code for UNKNOWN. Codes 0 to 2 are ``Level.number``.
_UNKNOWN = 3
_MOST_IN_A_LINE = 3


class ShowStatus(output.ShowOne):
    """Say whether the sync of the whole cloud is healthy, and what to do."""

    # Authenticate later, in ``_ask``. Otherwise the shell exits 1 on a wrong
    # password, where --check must exit 3.
    auth_required = False

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        parser.add_argument(
            '--check',
            action='store_true',
            help='Print one line, and exit as a Nagios plugin does: 0 if all '
            'is well, 1 for a warning, 2 if critical, 3 if unknown',
        )

        def refuse(message: str) -> NoReturn:
            # argparse exits 2, which Nagios would read as CRITICAL.
            parser.exit(_UNKNOWN, f'{prog_name}: error: {message}\n')

        parser.error = refuse  # type: ignore[method-assign]
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        if not parsed_args.check:
            return super().run(parsed_args)
        try:
            status = self._ask()
            code, line = Level(status['level']).number, _one_line(status)
        # Any failure means that the status is unknown.
        except Exception as error:
            code, line = _UNKNOWN, f'UNKNOWN: {" ".join(str(error).split())}'
        # Escape '|': Nagios reads the text after it as performance data.
        self.app.stdout.write(printable(line).replace('|', r'\x7c') + '\n')
        return code

    def _ask(self) -> Resource:
        self.auth_required = True
        self.app.prepare_to_run_command(self)
        return self.client.show(STATUSES, 'cloud')

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        status = self._ask()
        del status['id']
        if output.is_plain_table(parsed_args):
            for problem in status.pop('problems'):
                self.footer.extend([''] if self.footer else [])
                self.footer.append(_headline(problem))
                self.footer.append(f'  Next: {problem["next_step"]}')
        return self.record(
            parsed_args,
            status,
            {
                'level': lambda level: [level.upper()],
                'agents': lambda states: [_agents(states)],
                'audit': _audit,
                'closed_agents': lambda reasons: [_count(reasons) or '0'],
                'periodic_worker': _worker,
                'waiting': _waiting,
                'problems': lambda found: map(_headline, found),
            },
        )


def _headline(problem: Resource) -> str:
    return f'{problem["level"].upper()}: {problem["message"]}'


def _one_line(status: Resource) -> str:
    messages = [problem['message'] for problem in status['problems']]
    if not messages:
        return f'OK: agents: {_agents(status["agents"])}.'
    more = len(messages) - _MOST_IN_A_LINE
    rest = [f'And {more} more.'] if more > 0 else []
    return f'{status["level"].upper()}: ' + ' '.join(
        [*messages[:_MOST_IN_A_LINE], *rest]
    )


def _agents(states: Resource) -> str:
    return _count(states) or 'none reports resources'


def _count(by_code: Resource) -> str:
    return ', '.join(f'{n} {code}' for code, n in by_code.items() if n)


def _audit(audit: Resource) -> Iterator[str]:
    if not audit['interval']:
        yield 'off'
        return
    every = f'runs every {duration(audit["interval"])}'
    if audit['age'] is None:
        yield f'has not finished yet; {every}'
        return
    yield f'finished {duration(audit["age"])} ago; {every}'
    yield (
        f'took {audit["duration"]:.1f} s; agents that differed: '
        f'{audit["differed"]}, that were read again: {audit["reread"]}'
    )


def _waiting(waiting: Resource) -> Iterator[str]:
    longest = f', for up to {duration(waiting["age"])}'
    yield f'{waiting["servers"]} servers' + longest * bool(waiting['servers'])


def _worker(worker: Resource) -> Iterator[str]:
    if worker['age'] is None:
        yield 'never seen'
    else:
        where = f' on {worker["host"]}' if worker['host'] else ''
        yield f'seen {duration(worker["age"])} ago{where}'


class ShowMetrics(command.Command):
    """Print metrics as Prometheus text, for a textfile collector."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        # Fetch everything before printing. A collector would take partial
        # output for the complete set of metrics.
        metrics = Client(self.app).list(METRICS, all_pages=True)
        self.app.stdout.write(
            ''.join(f'{line}\n' for each in metrics for line in _lines(each))
        )


def _lines(metric: Resource) -> Iterator[str]:
    name = metric['id']
    yield f'# HELP {name} {metric["help"]}'
    yield f'# TYPE {name} {metric["type"]}'
    for sample in metric['samples']:
        labels = ','.join(
            f'{label}="{_escape(value)}"'
            for label, value in sample['labels'].items()
        )
        braces = f'{{{labels}}}' if labels else ''
        yield f'{name}{braces} {sample["value"]}'


def _escape(value: str) -> str:
    return printable(value).replace('\\', r'\\').replace('"', r'\"')
