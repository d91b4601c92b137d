"""``network agent sync list`` and ``network agent sync show``."""

import argparse
import datetime
from collections.abc import Iterator
from typing import Any

from neutron_rp_sync.codes import State, WarningCode
from neutron_rp_sync.osc import arguments, output, render, tree_view
from neutron_rp_sync.osc.client import ApiError, Resource

_STUCK_AFTER = datetime.timedelta(minutes=10)
_ALWAYS = ('id', 'host', 'agent_type', 'state')
_BRIEF = (*_ALWAYS, 'problems')
_LONG = (*_ALWAYS, 'trigger', 'attempts', 'last_synced_at')
_FIELDS = (
    *_BRIEF,
    'alive',
    'resources_synced',
    'trigger',
    'attempts',
    'error_code',
    'error_message',
    'warnings',
    'requested_at',
    'last_attempt_at',
    'last_synced_at',
)
_RENDERERS: dict[str, output.Lines] = {
    'agent_type': render.agent_type,
    'problems': list,
    'warnings': render.problems,
}


def has_failed(sync: Resource) -> bool:
    """A failed agent stays failed while a heartbeat has it tried again."""
    return sync['state'] == State.FAILED or sync['resources_synced'] is False


def in_host_order(syncs: list[Resource]) -> list[Resource]:
    return sorted(syncs, key=lambda sync: (sync['host'], sync['agent_type']))


def _is_in(state: str | None, sync: Resource) -> bool:
    if state == State.FAILED:
        return has_failed(sync)
    return state in (None, sync['state'])


def _codes(sync: Resource) -> list[str]:
    codes = [sync['error_code'], *(each['code'] for each in sync['warnings'])]
    return list(dict.fromkeys(filter(None, codes)))


def _messages(sync: Resource) -> list[str]:
    error = {'code': sync['error_code'], 'message': sync['error_message']}
    found = [error] if sync['error_code'] else []
    return list(render.problems(found + sync['warnings']))


def _alarms(sync: Resource) -> Iterator[str]:
    if has_failed(sync):
        yield f'failed with {sync["error_code"] or "no recorded cause"}'
    if WarningCode.HOST_MISMATCH in _codes(sync):
        yield f'has {WarningCode.HOST_MISMATCH}'
    if (
        sync['state'] in (State.PENDING, State.SYNCING)
        and sync['requested_at']
    ):
        since = datetime.datetime.fromisoformat(
            sync['requested_at'].replace('Z', '+00:00')
        )
        if datetime.datetime.now(datetime.timezone.utc) - since > _STUCK_AFTER:
            yield f'has been pending since {sync["requested_at"]}'


class ListSyncs(output.Lister):
    """List whether each agent's resources are in Placement."""

    when_empty = 'No agent matches.'

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        states = [state.value for state in State]
        warnings = [code.value for code in WarningCode]
        parser.add_argument(
            '--state',
            metavar='<state>',
            type=arguments.code,
            choices=states,
            help=f'Only the agents in this state: {", ".join(states)}',
        )
        parser.add_argument(
            '--warning',
            metavar='<code>',
            type=arguments.code,
            choices=warnings,
            help=f'Only the agents with this warning: {", ".join(warnings)}',
        )
        arguments.add_agent_selectors(parser)
        parser.add_argument(
            '--long',
            action='store_true',
            help='Add the trigger, the attempts and the last success to the '
            'table, and move the problems under it, with their messages',
        )
        parser.add_argument(
            '--check',
            action='store_true',
            help='Exit 1 if a listed agent has failed, has host_mismatch or '
            'has been pending for over ten minutes, or if no agent matches '
            '--host and --agent-type',
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        syncs = self.client.syncs(host=args.host, agent_type=args.agent_type)
        if args.check and not syncs and (args.host or args.agent_type):
            self.failures.append(arguments.nobody_matches(args))
        listed = [
            {**sync, 'problems': _codes(sync)}
            for sync in in_host_order(syncs)
            if _is_in(args.state, sync)
            and args.warning in (None, *_codes(sync))
        ]
        if args.check:
            self.failures.extend(
                f'{render.agent(sync)} {alarm}.'
                for sync in listed
                for alarm in _alarms(sync)
            )
        self._listed = listed
        brief = _LONG if args.long else _BRIEF
        return self.table(args, listed, _FIELDS, brief, _RENDERERS)

    def produce_output(
        self, parsed_args: argparse.Namespace, column_names: Any, data: Any
    ) -> int:
        super().produce_output(parsed_args, column_names, data)
        # Under the table: in a cell a message would be folded beyond reading.
        if parsed_args.long and output.is_plain_table(parsed_args):
            for sync in self._listed:
                if messages := _messages(sync):
                    texts = [f'{render.agent(sync)}:', *messages]
                    text = output.paragraphs(self.app.stdout, texts)
                    self.app.stdout.write(f'\n{text}\n')
        return 0


class ShowSync(output.ShowOne):
    """Show an agent's sync, its providers, and what a resync would change."""

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        parser.add_argument('agent', metavar='<agent>', help='Agent (ID only)')
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        sync = self.client.sync(arguments.agent_id(parsed_args.agent))
        live: Resource = {'providers': None, 'changes': None}
        self._drawing: list[str] = []
        # The state alone needs no Placement.
        if not parsed_args.columns or not set(parsed_args.columns) <= set(
            sync
        ):
            try:
                plan = self.client.plan(sync['id'])
            except ApiError as error:
                self.failures.append(f'Cannot show the providers. {error}')
            else:
                live = {field: plan[field] for field in live}
                self._drawing = list(_drawing(sync, plan))
        if not output.is_plain_table(parsed_args):
            sync.update(live)
        return self.record(
            parsed_args,
            sync,
            {
                'warnings': render.problems,
                'providers': lambda _: self._drawing,
                'changes': lambda changes: (
                    f'{change["provider_name"]}: {line}'
                    for change in changes
                    for line in render.change(change)
                ),
            },
        )

    def produce_output(
        self, parsed_args: argparse.Namespace, column_names: Any, data: Any
    ) -> int:
        super().produce_output(parsed_args, column_names, data)
        # Under the table, where no cell's width can fold it.
        if output.is_plain_table(parsed_args) and self._drawing:
            text = output.paragraphs(self.app.stdout, self._drawing)
            self.app.stdout.write(f'\n{text}\n')
        return 0


def _drawing(sync: Resource, plan: Resource) -> Iterator[str]:
    tree = list(
        tree_view.draw(sync['agent_type'], plan['providers'], plan['changes'])
    )
    yield from [*tree, ''] if tree else ['It has no provider in Placement.']
    if count := len(plan['changes']):
        yield f'A resync would make {count} write{"s" * (count > 1)}.'
    elif not plan['errors']:
        yield 'Placement holds what the agent reports.'
    for error in plan['errors']:
        told = error['message'] in (sync['error_message'] or '')
        why = '' if told else f': {error["message"]}'
        yield f'A resync would fail with {error["code"]}{why or "."}'
