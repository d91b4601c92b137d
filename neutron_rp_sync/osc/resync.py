"""``network agent resync``."""

import argparse

from osc_lib import exceptions

from neutron_rp_sync.osc import arguments, lookup, output, render, waiting
from neutron_rp_sync.osc.arguments import flag, several, value
from neutron_rp_sync.osc.client import ApiError, Resource

_DEFAULT_TIMEOUT = 600
_INTERRUPTED = 130
_BRIEF = ('id', 'host', 'agent_type', 'state', 'error_code')
_FIELDS = (
    *_BRIEF,
    'error_message',
    'warnings',
    'resources_synced',
    'requested_revision',
    'finished_revision',
)
_PLAN_BRIEF = ('provider_name', 'change')
_PLAN_FIELDS = (
    'agent_id',
    'host',
    'provider_id',
    *_PLAN_BRIEF,
    'action',
    'before',
    'after',
)
_RENDERERS: dict[str, output.Lines] = {
    'agent_type': render.agent_type,
    'warnings': render.problems,
    'change': list,
}


class Resync(output.Lister):
    """Compare agents' resources with Placement, and write what differs."""

    flat = False
    shortens = 'id'

    takes = (
        several('agent', f'Agents ({arguments.AGENT_HELP})', type=str),
        *arguments.AGENT_SELECTORS,
        flag('--failed', 'Only the agents whose last sync failed'),
        flag('--all', 'Every agent that reports resources'),
        flag('--wait', 'Wait for the results, and exit 1 if an agent failed'),
        value(
            '--timeout',
            f'Wait no longer than this (default: {_DEFAULT_TIMEOUT}); '
            'implies --wait',
            metavar='<seconds>',
            type=arguments.seconds,
        ),
        flag('--dry-run', 'List the writes of a resync, and make none'),
    )

    def run(self, parsed_args: argparse.Namespace) -> int:
        self._interrupted = False
        try:
            return super().run(parsed_args)
        except exceptions.CommandError as error:
            if not self._interrupted:
                raise
            self.app.stderr.write(f'{error}\n')
            return _INTERRUPTED

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        chosen = self._select(args)
        if args.dry_run:
            self.when_empty = 'Nothing would change.'
            changes = self._plan(chosen)
            return self.table(
                args, changes, _PLAN_FIELDS, _PLAN_BRIEF, _RENDERERS
            )

        self.when_empty = 'No agent to resync.'
        awaited = waiting.Awaited(self.client, self.app.stderr)
        waits = args.wait or args.timeout
        try:
            for sync in chosen:
                with self.tolerating_failure():
                    awaited.add(self.client.resync(sync['id']))
            if waits:
                awaited.wait(
                    args.timeout or _DEFAULT_TIMEOUT,
                    host=args.host,
                    agent_type=args.agent_type,
                )
        except ApiError as error:
            self.failures.append(str(error))
        except KeyboardInterrupt:
            self._interrupted = True
            self.failures.append(
                f'Interrupted, with {len(awaited.syncs)} of {len(chosen)} '
                'resyncs requested.'
            )
        self.failures.extend(awaited.failures)
        if (waits or self._interrupted) and (names := awaited.unfinished()):
            self.failures.append(
                f'{"Still" if self._interrupted else "Timed out; still"} '
                f'pending, and going on in the server: {names}.'
            )
        rows = lookup.in_host_order(awaited.syncs.values())
        return self.table(args, rows, _FIELDS, _BRIEF, _RENDERERS)

    def _select(self, args: argparse.Namespace) -> list[Resource]:
        narrowed = args.host or args.agent_type
        if bool(args.agents) == bool(narrowed or args.failed or args.all):
            raise exceptions.CommandError(
                'Name the agents either by ID or host, or with --host, '
                '--agent-type, --failed or --all.'
            )
        if args.agents:
            named = {}
            for typed in args.agents:
                with self.tolerating_failure():
                    sync = lookup.agent(self.client, typed)
                    named[sync['id']] = sync
            return list(named.values())
        syncs = lookup.syncs(
            self.client, host=args.host, agent_type=args.agent_type
        )
        if narrowed and not syncs:
            raise exceptions.CommandError(
                lookup.nobody_matches(self.client, args)
            )
        return [sync for sync in syncs if sync['failed'] or not args.failed]

    def _plan(self, syncs: list[Resource]) -> list[Resource]:
        changes: list[Resource] = []
        for sync in syncs:
            try:
                plan = self.client.plan(sync['id'])
            except ApiError as error:
                self.failures.append(str(error))
                if error.status == 503:
                    # A service is down. Each further plan would wait too.
                    break
                continue
            whose = {'agent_id': sync['id'], 'host': sync['host']}
            changes.extend(
                {**change, **whose, 'change': list(render.change(change))}
                for change in plan['changes']
            )
            self.notes.extend(
                f'{render.agent(sync)} would have the warning {line}'
                for line in render.problems(plan['warnings'])
            )
            self.failures.extend(
                f'{render.agent(sync)} would fail with {line}'
                for line in render.problems(plan['errors'])
            )
        return changes
