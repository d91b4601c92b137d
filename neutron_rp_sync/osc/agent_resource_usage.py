"""``network agent usage list``."""

import argparse

from neutron_rp_sync.osc import arguments, lookup, output, render
from neutron_rp_sync.osc.arguments import value
from neutron_rp_sync.osc.client import USAGES

_ORDER = ['project_id', 'kind', 'physnet', 'resource_class']
_BRIEF = ('project_id', 'physnet', 'class', 'guaranteed', 'ports')
_FIELDS = ('project_id', 'kind', 'class', 'guaranteed', 'ports', 'physnet')


class ListUsage(output.Lister):
    """Sum up the guarantees of bound ports, by project, physnet and class."""

    when_empty = 'No bound port has such a guarantee.'
    takes = (
        value('--project', 'Only this project (name or ID)'),
        value(
            '--project-domain', "The domain of the project's name (name or ID)"
        ),
        value('--physnet', 'Only this physical network'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        rows = self.client.list(
            USAGES,
            project_id=args.project and self._find_project(args),
            all_pages=True,
            sort_key=_ORDER,
            sort_dir=['asc'] * len(_ORDER),
        )
        known = {row['physnet'] for row in rows}
        if args.physnet and args.physnet not in known:
            hint = lookup.did_you_mean(args.physnet, known, '--physnet ')
            self.notes.extend(filter(None, [hint]))
        chosen = (
            {**row, 'class': row['resource_class']}
            for row in rows
            if args.physnet in (None, row['physnet'])
        )
        return self.table(args, chosen, _FIELDS, _BRIEF, {}, render.in_units)

    def _find_project(self, args: argparse.Namespace) -> str:
        """Return the project's ID.

        A UUID is not looked up in Keystone, since the project may have been
        deleted.
        """
        manager, typed = self.app.client_manager, str(args.project)
        if arguments.as_uuid(typed):
            return typed
        own, domain = manager.auth_ref, args.project_domain
        if own and own.project_name == typed and not domain:
            return str(own.project_id)
        identity, within = manager.sdk_connection.identity, {}
        if domain:
            found = identity.find_domain(domain, ignore_missing=False)
            within['domain_id'] = found.id
        return str(
            identity.find_project(typed, ignore_missing=False, **within).id
        )
