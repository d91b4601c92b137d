"""``network agent provider list``, ``show``, ``set`` and ``prune``."""

import argparse
import functools
from collections.abc import Iterator, Sequence

from osc_lib import exceptions

from neutron_rp_sync.osc import arguments, lookup, output, render, waiting
from neutron_rp_sync.osc.arguments import flag, one_of, several, value
from neutron_rp_sync.osc.client import (
    PROVIDERS,
    SYNCS,
    ApiError,
    NoAnswer,
    Resource,
)
from neutron_rp_sync.text import amounts, quote, some_of

_BRIEF = ('name', 'physnet', 'resources', 'orphaned')
_FIELDS = (
    'id',
    'name',
    'agent_id',
    'host',
    'hypervisor',
    'device',
    'physnet',
    'resources',
    'orphaned',
    'disabled',
    'disabled_reason',
    'closed_reason',
    'reserved',
)
_SET_BRIEF = ('name', 'disabled', 'servers')
_SET_FIELDS = ('id', 'disabled', 'servers', 'name', 'disabled_reason')
_SET_TIMEOUT = 60
_PRUNE_BRIEF = ('name', 'result', 'reason')
_FORCE = (
    'An empty provider does no harm. Prune it once nova-compute is stopped, '
    'or give --force and send nova-compute a SIGHUP at once.'
)
_HOST_HELP = (
    'of this hypervisor, or of the agents on this host, in any letter case'
)


class ListProviders(output.Lister):
    """List the resource providers of agents, with used and total capacity."""

    when_empty = 'No provider matches.'
    flat = False

    takes = (
        value('--host', f'Only the providers {_HOST_HELP}'),
        value('--physnet', 'Only the devices on this physical network'),
        flag('--orphaned', 'Only the providers that no agent reports'),
        flag('--disabled', 'Only the providers that are disabled'),
        flag('--closed', 'Only those that are closed, for any reason'),
        flag('--long', 'Add the ID and the host to the table'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        providers = lookup.providers(
            self.client,
            host=args.host,
            physnet=args.physnet,
            orphaned=args.orphaned or None,
            disabled=args.disabled or None,
            closed=args.closed or None,
        )
        if not providers:
            self.notes.extend(
                lookup.provider_hints(self.client, args.host, args.physnet)
            )
        # Print reasons under the table: they may be too long for a cell.
        for each in providers:
            if why := render.closed(each):
                self.footer.append(f'{each["name"]} is {why}')
            if reserved := each.get('reserved'):
                self.footer.append(
                    f'{each["name"]} has {render.reserved(reserved)}'
                )
        renderers: dict[str, output.Lines] = {
            'resources': render.resources,
            'reserved': _amounts,
        }
        brief = ['id', *_BRIEF, 'host'] if args.long else [*_BRIEF]
        return self.table(args, providers, _FIELDS, brief, renderers)


class ShowProvider(output.ShowOne):
    """Show a resource provider of an agent, and the ports that it carries."""

    takes = (
        value('provider', 'Provider (name, or UUID as in a binding error)'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        uuid = lookup.provider_id(self.client, parsed_args.provider)
        provider = self.client.show(PROVIDERS, uuid)
        provider.pop('prune', None)
        problems = self._agent_problems(provider['agent_id'])
        provider['agent_problems'] = problems
        # Move these fields to the end. Scripts read the other lines of "-f
        # value" by position.
        for name in ('closed', 'closed_reason', 'reserved', 'ports'):
            provider[name] = provider.pop(name, None)
        is_plain = output.is_plain_table(parsed_args)
        if is_plain:
            self.footer.extend(render.problems(problems))
            provider['agent_problems'] = [p['code'] for p in problems]
            self.footer.extend(_list_ports(provider))
            del provider['ports']
        return self.record(
            parsed_args,
            provider,
            {
                'resources': functools.partial(render.resources, bars=True),
                'traits': list,
                'consumers': render.consumers,
                'agent_problems': list if is_plain else render.problems,
                'reserved': _amounts,
                'ports': lambda ports: map(render.port, ports),
            },
        )

    def _agent_problems(self, agent_id: str | None) -> list[Resource]:
        try:
            found = self.client.list(SYNCS, id=agent_id) if agent_id else []
        except ApiError as error:
            self.notes.append(f'Cannot say how its agent is. {error}')
            return []
        return [p for sync in found for p in render.sync_problems(sync)]


def _amounts(by_class: Resource) -> list[str]:
    return [amounts(by_class)]


def _list_ports(provider: Resource) -> Iterator[str]:
    if ports := provider.get('ports'):
        yield f'{provider["name"]} carries:'
        yield from (f'  {render.port(port)}' for port in ports)


def _count_servers(provider: Resource) -> int:
    devices = {port['device_id'] for port in provider.get('ports', ())}
    return len({each['id'] for each in provider['consumers']} | devices - {''})


class _Changing(output.Lister):
    """A command that takes providers by name, or all those of a host."""

    def named(self, typed: Sequence[str]) -> Iterator[Resource]:
        seen = set()
        for each in typed:
            try:
                uuid = lookup.provider_id(self.client, each)
                if uuid not in seen:
                    seen.add(uuid)
                    yield self.client.show(PROVIDERS, uuid)
            except exceptions.CommandError as error:
                if isinstance(error, ApiError) and error.status == 503:
                    # A service is down. Each further lookup would wait too.
                    raise
                self.failures.append(str(error))
                if not (':' in each or arguments.as_uuid(each)):
                    self.failures.append('For a whole host, give --host.')

    def on_host(self, host: str) -> list[Resource]:
        found = lookup.providers(
            self.client, host=host, fields=['id', 'orphaned']
        )
        if not found:
            hints = lookup.provider_hints(self.client, host)
            raise exceptions.CommandError(
                ' '.join([f'The host {quote(host)} has no provider.', *hints])
            )
        return found


class SetProviders(_Changing):
    """Enable providers, or disable them so that they take no guaranteed port.

    Servers that use a disabled provider keep running, and can migrate. The
    command waits up to a minute for the change to reach Placement.
    """

    takes = (
        several('provider', 'Providers (name or UUID)'),
        value('--host', f'Every provider {_HOST_HELP}'),
        one_of(
            flag('--disable', 'Close it, whatever the agent reports'),
            flag('--enable', 'Offer what the agent reports again'),
            required=True,
        ),
        value(
            '--disable-reason',
            'Why, in at most 255 characters; needs --disable',
            metavar='<reason>',
            type=str,
        ),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        if bool(args.providers) == bool(args.host):
            raise exceptions.CommandError(
                'Either name the providers to set, or give --host.'
            )
        if args.enable and args.disable_reason is not None:
            raise exceptions.CommandError('--disable-reason needs --disable.')
        fields = {'disabled': args.disable}
        if args.disable_reason is not None:
            fields['disabled_reason'] = args.disable_reason
        chosen = (
            self.on_host(args.host)
            if args.host
            else list(self.named(args.providers))
        )
        rows = []
        for each in chosen:
            with self.tolerating_failure():
                row = self.client.update(PROVIDERS, each['id'], **fields)
                rows.append({**row, 'servers': _count_servers(row)})
        with self.tolerating_failure():
            self._wait({row['agent_id'] for row in rows} - {None})
        if args.disable:
            self._advise(rows, by_host=bool(args.host))
        return self.table(args, rows, _SET_FIELDS, _SET_BRIEF, {})

    def _wait(self, agent_ids: set[str]) -> None:
        awaited = waiting.Awaited(self.client, self.app.stderr)
        for agent_id in sorted(agent_ids):
            for sync in lookup.syncs(self.client, id=agent_id):
                awaited.add(sync)
        awaited.wait(_SET_TIMEOUT)
        if names := awaited.unfinished():
            awaited.failures.append(f'Still pending: {names}.')
        if awaited.failures:
            self.failures.append(
                'The change is stored, but may not be in Placement yet. The '
                'server keeps trying.'
            )
            self.failures.extend(awaited.failures)

    def _advise(self, rows: Sequence[Resource], by_host: bool) -> None:
        parents = {row['parent_id'] for row in rows}
        self.footer.extend(line for row in rows for line in _list_ports(row))
        if any(row['servers'] for row in rows):
            self.footer.append('The servers keep running.')
        if any(row['device'] for row in rows):
            self.footer.append(
                'Only ports with a guarantee are kept away: Nova does not ask '
                'Placement about the others.'
            )
        for row in rows:
            if not (by_host or row['device'] or row['id'] in parents):
                self.notes.append(
                    f'{row["name"]} holds only the packet rate. Its devices '
                    'are not changed; name them too, or give --host.'
                )


class PruneProviders(_Changing):
    """Delete resource providers that no agent reports and nothing uses.

    Without --force, the providers of a host where nova-compute runs are kept.
    """

    when_empty = 'There is no orphan.'
    flat = False

    takes = (
        several('provider', 'Providers (name or UUID); exit 1 if one is left'),
        value('--host', 'Every unused orphan of this hypervisor, in any case'),
        flag('--all', 'Every orphan that is unused'),
        flag(
            '--force',
            'Even where nova-compute runs, or Nova does not answer. Send '
            'nova-compute a SIGHUP at once, or it puts servers into ERROR',
        ),
        flag('--dry-run', 'Say what would be deleted, and delete nothing'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        if bool(args.providers) == bool(args.all or args.host):
            raise exceptions.CommandError(
                'Either name the providers to prune, or give --host or --all.'
            )
        chosen = list(self.named(args.providers or self._orphans(args)))
        # Children first.
        chosen.sort(key=lambda each: (each['device'] is None, each['name']))
        gone: set[str] = set()
        live_hosts, rows = set(), []
        for provider in chosen:
            prune = provider['prune']
            forced = args.force and prune['forcible']
            reason = _reason_to_keep(prune, gone, forced)
            if reason and args.providers:
                self.failures.append(f'{provider["name"]} is left: {reason}.')
            if reason and prune['forcible'] and not args.force:
                (self.failures if args.providers else self.footer).append(
                    _FORCE
                )
            result = 'left' if reason else 'would be deleted'
            if not (reason or args.dry_run):
                result, reason = self._delete(provider, forced)
            if not reason:
                gone.add(provider['id'])
                if prune['forcible']:
                    live_hosts.add(provider['hypervisor'])
            rows.append({**provider, 'result': result, 'reason': reason})
        self.footer = list(dict.fromkeys(self.footer))
        if live_hosts:
            self.notes.append(_live_host_warning(live_hosts, args.dry_run))
        return self.table(args, rows, ('id', *_PRUNE_BRIEF), _PRUNE_BRIEF, {})

    def _orphans(self, args: argparse.Namespace) -> list[str]:
        if args.host:
            return [p['id'] for p in self.on_host(args.host) if p['orphaned']]
        found = lookup.providers(self.client, orphaned=True, fields='id')
        return [provider['id'] for provider in found]

    def _delete(
        self, provider: Resource, forced: bool
    ) -> tuple[str, str | None]:
        """Return the result, and the reason unless it is deleted."""
        try:
            if forced:
                self.client.call(
                    PROVIDERS, 'PUT', provider['id'], 'force_prune', json={}
                )
            else:
                self.client.call(PROVIDERS, 'DELETE', provider['id'])
        except ApiError as error:
            self.failures.append(str(error))
            if isinstance(error, NoAnswer):
                return 'unknown', 'Neutron did not answer'
            return 'left', str(error)
        return 'deleted', None


def _reason_to_keep(
    prune: Resource, gone: set[str], forced: bool
) -> str | None:
    """Return why a provider must stay, once those in ``gone`` are deleted."""
    left = [c['name'] for c in prune['children'] if c['id'] not in gone]
    devices = some_of(name.rpartition(':')[2] for name in left)
    refusal: str | None = None if forced else prune['refusal']
    return refusal or (f'it is the parent of {devices}' if left else None)


def _live_host_warning(hosts: set[str], dry_run: bool) -> str:
    names = some_of(map(quote, sorted(hosts)), 50)
    danger = (
        'nova-compute caches the providers of its host. Until that cache '
        'expires (300 s by default), boots, deletes and confirmed migrations '
        'there put servers into ERROR.'
    )
    when = 'right after the prune' if dry_run else 'now'
    return (
        f'Warning: nova-compute may run on {names}. Send SIGHUP to '
        f'nova-compute there {when}. {danger}'
    )
