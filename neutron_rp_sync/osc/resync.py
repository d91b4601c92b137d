"""``network agent resync``."""

import argparse
import contextlib
import time
from collections.abc import Iterator

from keystoneauth1 import exceptions as ks_exc
from osc_lib import exceptions

from neutron_rp_sync.codes import State
from neutron_rp_sync.osc import arguments, output, render
from neutron_rp_sync.osc.agent_resource_sync import has_failed, in_host_order
from neutron_rp_sync.osc.client import ApiError, Resource
from neutron_rp_sync.text import some_of

_DEFAULT_TIMEOUT = 600
_INTERRUPTED = 130
# More ids than this would make too long a URL.
_MOST_IDS_IN_A_QUERY = 50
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

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        parser.add_argument(
            'agents', metavar='<agent>', nargs='*', help='Agents (ID only)'
        )
        arguments.add_agent_selectors(parser)
        parser.add_argument(
            '--failed',
            action='store_true',
            help='Only the agents whose last sync failed',
        )
        parser.add_argument(
            '--all',
            action='store_true',
            help='Every agent that reports resources',
        )
        parser.add_argument(
            '--wait',
            action='store_true',
            help='Wait for the results, and exit 1 if an agent failed',
        )
        parser.add_argument(
            '--timeout',
            metavar='<seconds>',
            type=arguments.seconds,
            help=f'Wait no longer than this (default: {_DEFAULT_TIMEOUT}); '
            'implies --wait',
        )
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='List the writes that a resync would make, and make none',
        )
        return parser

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
        agent_ids = self._select(args)
        if args.dry_run:
            self.when_empty = 'Nothing would change.'
            changes = self._plan(agent_ids)
            return self.table(
                args, changes, _PLAN_FIELDS, _PLAN_BRIEF, _RENDERERS
            )

        self.when_empty = 'No agent to resync.'
        syncs: dict[str, Resource] = {}
        # Agent id, then the revision that we wait for.
        awaited: dict[str, int] = {}
        waiting = args.wait or args.timeout
        try:
            for agent_id in agent_ids:
                with self._tolerating_failure():
                    syncs[agent_id] = self.client.resync(agent_id)
                    awaited[agent_id] = syncs[agent_id]['requested_revision']
            if waiting:
                self._wait(args, syncs, awaited)
        except KeyboardInterrupt:
            self._interrupted = True
            self.failures.append(
                f'Interrupted, with {len(syncs)} of {len(agent_ids)} resyncs '
                'requested.'
            )
        if awaited and (waiting or self._interrupted):
            names = (render.agent(syncs[agent_id]) for agent_id in awaited)
            self.failures.append(
                f'{"Still" if self._interrupted else "Timed out; still"} '
                f'pending, and going on in the server: {some_of(names)}.'
            )
        rows = in_host_order(list(syncs.values()))
        return self.table(args, rows, _FIELDS, _BRIEF, _RENDERERS)

    def _select(self, args: argparse.Namespace) -> list[str]:
        narrowed = args.host or args.agent_type
        if bool(args.agents) == bool(narrowed or args.failed or args.all):
            raise exceptions.CommandError(
                'Name the agents either by ID, or with --host, --agent-type, '
                '--failed or --all.'
            )
        if args.agents:
            agent_ids = []
            for typed in args.agents:
                with self._tolerating_failure():
                    agent_ids.append(arguments.agent_id(typed))
            return list(dict.fromkeys(agent_ids))
        syncs = self.client.syncs(host=args.host, agent_type=args.agent_type)
        if narrowed and not syncs:
            raise exceptions.CommandError(arguments.nobody_matches(args))
        return [
            sync['id']
            for sync in in_host_order(syncs)
            if has_failed(sync) or not args.failed
        ]

    @contextlib.contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        """One bad agent does not stop the others."""
        try:
            yield
        except exceptions.CommandError as error:
            if str(error) not in self.failures:
                self.failures.append(str(error))

    def _plan(self, agent_ids: list[str]) -> list[Resource]:
        changes: list[Resource] = []
        for agent_id in agent_ids:
            with self._tolerating_failure():
                sync = self.client.sync(agent_id)
                try:
                    plan = self.client.plan(agent_id)
                except ApiError as error:
                    if error.status != 503:
                        raise
                    # Every other agent would wait as long, for the same.
                    self.failures.append(str(error))
                    break
                whose = {'agent_id': agent_id, 'host': sync['host']}
                changes.extend(
                    {**change, **whose, 'change': list(render.change(change))}
                    for change in plan['changes']
                )
                self.failures.extend(
                    f'{render.agent(sync)} would fail with {line}'
                    for line in render.problems(plan['errors'])
                )
        return changes

    def _wait(
        self,
        args: argparse.Namespace,
        syncs: dict[str, Resource],
        awaited: dict[str, int],
    ) -> None:
        """Update ``syncs``, and take finished agents out of ``awaited``."""
        deadline = time.monotonic() + (args.timeout or _DEFAULT_TIMEOUT)
        total, pause = len(awaited), 0.1
        try:
            while awaited and (left := deadline - time.monotonic()) > 0:
                done = total - len(awaited)
                self._progress(f'{render.bar(done, total, 40)} {done}/{total}')
                time.sleep(min(pause, left))
                pause = min(pause * 2, 2)
                self._poll(args, syncs, awaited)
        finally:
            self._progress('')

    def _poll(
        self,
        args: argparse.Namespace,
        syncs: dict[str, Resource],
        awaited: dict[str, int],
    ) -> None:
        few = len(awaited) <= _MOST_IDS_IN_A_QUERY
        try:
            listed = self.client.syncs(
                id=list(awaited) if few else None,
                host=args.host,
                agent_type=args.agent_type,
            )
        except (ApiError, ks_exc.ConnectionError) as error:
            if isinstance(error, ApiError) and error.status in (401, 403):
                raise
            return  # The syncs outlive a Neutron restart, and so do we.
        by_id = {sync['id']: sync for sync in listed}
        for agent_id, revision in list(awaited.items()):
            sync = by_id.get(agent_id)
            if sync is None:
                del awaited[agent_id]
                self.failures.append(
                    f'{render.agent(syncs[agent_id])} was deleted, or no '
                    'longer reports resources.'
                )
                continue
            syncs[agent_id] = sync
            if sync['finished_revision'] < revision:
                continue
            del awaited[agent_id]
            if sync['error_code']:
                # A heartbeat may have made it pending again already.
                sync['state'] = State.FAILED.value
                self.failures.append(
                    f'{render.agent(sync)} failed with {sync["error_code"]}: '
                    + sync['error_message']
                )

    def _progress(self, line: str) -> None:
        if self.app.stderr.isatty():
            self.app.stderr.write(f'\r{line:60}\r')
            self.app.stderr.flush()
