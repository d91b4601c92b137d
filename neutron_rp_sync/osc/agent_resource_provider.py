"""``network agent provider list``, ``show`` and ``prune``."""

import argparse
import functools

from osc_lib import exceptions

from neutron_rp_sync.osc import arguments, output, render
from neutron_rp_sync.osc.client import ApiError, Client, Resource
from neutron_rp_sync.text import quote, some_of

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
)
_PRUNE_BRIEF = ('name', 'result', 'reason')


def _find(client: Client, typed: str) -> Resource:
    if uuid := arguments.as_uuid(typed):
        return client.provider(uuid)
    found = client.providers(name=typed, fields='id')
    if not found:
        raise exceptions.CommandError(
            f'No provider of a Neutron agent is named {quote(typed)}. Their '
            'names are <hypervisor>:<agent type>[:<device>]; those of a host '
            'are in "network agent provider list --host".'
        )
    return client.provider(found[0]['id'])


class ListProviders(output.Lister):
    """List the resource providers of agents, with used and total capacity."""

    when_empty = 'No provider matches.'

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        parser.add_argument(
            '--host',
            metavar='<host>',
            type=arguments.text,
            help='Only the providers of this hypervisor, or of the agents on '
            'this host, in any letter case',
        )
        parser.add_argument(
            '--physnet',
            metavar='<physnet>',
            type=arguments.text,
            help='Only the devices on this physical network',
        )
        parser.add_argument(
            '--orphaned',
            action='store_true',
            help='Only the providers that no agent reports',
        )
        parser.add_argument(
            '--long',
            action='store_true',
            help='Add the ID and the host to the table',
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        providers = self.client.providers(
            host=parsed_args.host,
            physnet=parsed_args.physnet,
            orphaned=parsed_args.orphaned or None,
        )
        renderers: dict[str, output.Lines] = {'resources': render.resources}
        brief = ('id', *_BRIEF, 'host') if parsed_args.long else _BRIEF
        return self.table(parsed_args, providers, _FIELDS, brief, renderers)


class ShowProvider(output.ShowOne):
    """Show a resource provider of an agent, and who uses it."""

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        parser.add_argument(
            'provider',
            metavar='<provider>',
            type=arguments.text,
            help='Provider (name, or UUID as in a binding error)',
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        return self.record(
            parsed_args,
            _find(self.client, parsed_args.provider),
            {
                'resources': functools.partial(render.resources, bars=True),
                'traits': list,
                'consumers': render.consumers,
            },
        )


class PruneProviders(output.Lister):
    """Delete resource providers that no agent reports and nothing uses."""

    when_empty = 'There is no orphan.'

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = super().get_parser(prog_name)
        parser.add_argument(
            'providers',
            metavar='<provider>',
            nargs='*',
            type=arguments.text,
            help='Providers (name or UUID); exit 1 if one of them is left',
        )
        parser.add_argument(
            '--all', action='store_true', help='Every orphan that is unused'
        )
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Say what would be deleted, and delete nothing',
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        if bool(args.providers) == args.all:
            raise exceptions.CommandError(
                'Either name the providers to prune, or give --all.'
            )
        typed = args.providers or [
            orphan['id']
            for orphan in self.client.providers(orphaned=True, fields='id')
        ]
        chosen = {}
        for each in typed:
            try:
                provider = _find(self.client, each)
            except exceptions.CommandError as error:
                if isinstance(error, ApiError) and error.status == 503:
                    raise
                self.failures.append(str(error))
            else:
                chosen[provider['id']] = provider
        gone: set[str] = set()
        rows = []
        # Children first.
        for provider in sorted(
            chosen.values(), key=lambda p: (p['device'] is None, p['name'])
        ):
            reason = self._reason_to_keep(provider, gone)
            if reason and not args.all:
                self.failures.append(f'{provider["name"]} is left: {reason}.')
            if not (reason or args.dry_run):
                reason = self._delete(provider)
            if reason:
                result = 'left'
            else:
                gone.add(provider['id'])
                result = 'would be deleted' if args.dry_run else 'deleted'
            rows.append({**provider, 'result': result, 'reason': reason})
        return self.table(args, rows, ('id', *_PRUNE_BRIEF), _PRUNE_BRIEF, {})

    def _reason_to_keep(
        self, provider: Resource, gone: set[str]
    ) -> str | None:
        """Foresee the server's refusal, so that a dry run can tell it too."""
        if not provider['orphaned']:
            return (
                f'the agent {provider["agent_id"]} on {provider["host"]} '
                'reports it'
            )
        if consumers := [each['id'] for each in provider['consumers']]:
            return f'it is allocated to {some_of(consumers)}'
        if provider['device'] is not None:
            return None
        children = self.client.providers(
            hypervisor=provider['hypervisor'],
            parent_id=provider['id'],
            fields=['id', 'device'],
        )
        left = [each['device'] for each in children if each['id'] not in gone]
        return f'it is the parent of {some_of(left)}' if left else None

    def _delete(self, provider: Resource) -> str | None:
        try:
            self.client.delete_provider(provider['id'])
        except ApiError as error:
            self.failures.append(str(error))
            return str(error)
        return None
