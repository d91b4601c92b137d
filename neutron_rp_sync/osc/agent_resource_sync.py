"""``network agent sync list`` and ``network agent sync show``."""

import argparse
from collections.abc import Iterator

from neutron_rp_sync.codes import State, WarningCode
from neutron_rp_sync.osc import arguments, lookup, output, render, tree_view
from neutron_rp_sync.osc.arguments import code_of, flag, one_of, value
from neutron_rp_sync.osc.client import STATUSES, ApiError, Resource

_ALWAYS = ('id', 'host', 'agent_type', 'state')
_BRIEF = (*_ALWAYS, 'problems')
_LONG = (*_ALWAYS[1:], 'trigger', 'attempts', 'last_synced_at')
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
    'closed_reason',
)
_RENDERERS: dict[str, output.Lines] = {
    'agent_type': render.agent_type,
    'problems': list,
    'last_synced_at': render.time,
    'warnings': render.problems,
}


def _is_in(state: str | None, sync: Resource) -> bool:
    if state == State.FAILED:
        return bool(sync['failed'])
    return state in (None, sync['state'])


def _codes(sync: Resource) -> list[str]:
    return list(dict.fromkeys(p['code'] for p in render.sync_problems(sync)))


def _alarms(sync: Resource) -> Iterator[str]:
    if sync['failed']:
        yield f'failed with {sync["error_code"] or "no recorded cause"}'
    if sync['stuck']:
        yield f'has been pending since {sync["requested_at"]}'


class ListSyncs(output.Lister):
    """List whether each agent's resources are in Placement."""

    when_empty = 'No agent matches.'
    flat = False
    shortens = 'id'

    takes = (
        one_of(
            code_of(State, '--state', 'Only the agents in this state'),
            flag(
                '--failed',
                'The same as --state failed',
                dest='state',
                action='store_const',
                const=State.FAILED.value,
            ),
        ),
        code_of(
            WarningCode,
            '--warning',
            'Only the agents with this warning',
            metavar='<code>',
        ),
        flag('--closed', 'Only the agents whose providers are closed'),
        *arguments.AGENT_SELECTORS,
        flag(
            '--long',
            'Show the trigger, the attempts and the last success in place of '
            'the ID, and the problems under the table, with their messages',
        ),
        flag(
            '--check',
            'Exit 1 if a listed agent has failed or has been pending for over '
            'ten minutes, or if no agent matches --host and --agent-type; '
            'with no filter, also if the audit is overdue',
        ),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        narrowed = args.host or args.agent_type
        syncs = lookup.syncs(
            self.client, host=args.host, agent_type=args.agent_type
        )
        if narrowed and not syncs and args.check:
            self.failures.append(lookup.nobody_matches(self.client, args))
        elif not syncs:
            self.notes.extend(
                lookup.agent_hints(self.client, args.host, args.agent_type)
            )
        listed = [
            {**sync, 'problems': _codes(sync)}
            for sync in syncs
            if _is_in(args.state, sync)
            and (sync['closed'] or not args.closed)
            and args.warning in (None, *_codes(sync))
        ]
        for sync in listed:
            if args.check:
                self.failures.extend(
                    f'{render.agent(sync)} {alarm}.' for alarm in _alarms(sync)
                )
            if args.long and sync['problems']:
                self.footer.extend([''] if self.footer else [])
                self.footer.append(f'{render.agent(sync)}:')
                self.footer.extend(render.problems(render.sync_problems(sync)))
        self.footer.extend(
            f'{render.agent(sync)} is {why}.'
            for sync in listed
            if (why := render.closed(sync))
        )
        if args.check and not (
            narrowed or args.state or args.warning or args.closed
        ):
            with self.tolerating_failure():
                self._check_audit()
        brief = _LONG if args.long else _BRIEF
        return self.table(args, listed, _FIELDS, brief, _RENDERERS)

    def _check_audit(self) -> None:
        if self.client.show(STATUSES, 'cloud')['audit']['overdue']:
            self.failures.append(
                'The audit is overdue, so these states may be out of date. '
                'Run "openstack network agent sync status".'
            )


class ShowSync(output.ShowOne):
    """Show an agent's sync, its providers, and what a resync would change."""

    takes = (value('agent', f'Agent ({arguments.AGENT_HELP})', type=str),)

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        sync = lookup.agent(self.client, parsed_args.agent)
        live: Resource = {'providers': None, 'changes': None}
        # The plan reads Placement. Skip it if -c asks only for stored fields.
        if not parsed_args.columns or not set(parsed_args.columns) <= set(
            sync
        ):
            try:
                plan = self.client.plan(sync['id'])
            except ApiError as error:
                self.failures.append(f'Cannot show the providers. {error}')
            else:
                live = {field: plan[field] for field in live}
                self.footer = list(_drawing(sync, plan))
        # Move these fields to the end. Scripts read the other lines of "-f
        # value" by position.
        last = ('failed', 'stuck', 'closed', 'closed_reason')
        verdicts = {name: sync.pop(name, None) for name in last}
        if not output.is_plain_table(parsed_args):
            sync.update(live | verdicts)
        elif why := render.closed(verdicts):
            self.footer[:0] = [f'Its providers are {why}.', '']
        return self.record(
            parsed_args,
            sync,
            {
                'warnings': render.problems,
                'providers': lambda _: self.footer,
                'changes': lambda changes: (
                    f'{change["provider_name"]}: {line}'
                    for change in changes
                    for line in render.change(change)
                ),
            },
        )


def _drawing(sync: Resource, plan: Resource) -> Iterator[str]:
    tree = list(
        tree_view.draw(sync['agent_type'], plan['providers'], plan['changes'])
    )
    yield from [*tree, ''] if tree else ['It has no provider in Placement.']
    if count := len(plan['changes']):
        yield f'A resync would make {count} write{"s" * (count > 1)}.'
    elif not plan['errors']:
        yield 'Placement holds what the agent reports.'
    known = {warning['message'] for warning in sync['warnings']}
    for warning in plan['warnings']:
        if warning['message'] not in known:
            yield from (
                f'A resync would give the warning {line}'
                for line in render.problems([warning])
            )
    for error in plan['errors']:
        told = error['message'] in (sync['error_message'] or '')
        why = '' if told else f': {error["message"]}'
        yield f'A resync would fail with {error["code"]}{why or "."}'
