"""``network agent usage list``."""

import argparse

from neutron_rp_sync.osc import lookup, output, render
from neutron_rp_sync.osc.arguments import value
from neutron_rp_sync.osc.client import USAGES, Resource
from neutron_rp_sync.text import amount

_ORDER = ['project_id', 'kind', 'physnet', 'resource_class']
_BRIEF = ('project_id', 'physnet', 'class', 'guaranteed', 'limit', 'ports')
_FIELDS = (
    'project_id',
    'kind',
    'class',
    'guaranteed',
    'ports',
    'physnet',
    'limit',
)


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
            project_id=args.project
            and lookup.find_project(
                self.app, args.project, args.project_domain
            ),
            all_pages=True,
            sort_key=_ORDER,
            sort_dir=['asc'] * len(_ORDER),
        )
        known = {row['physnet'] for row in rows}
        if args.physnet and args.physnet not in known:
            hint = lookup.did_you_mean(args.physnet, known, '--physnet ')
            self.notes.extend(filter(None, [hint]))
        chosen = (
            {**row, 'class': row['resource_class'], 'limit': _find_limit(row)}
            for row in rows
            if args.physnet in (None, row['physnet'])
        )
        return self.table(args, chosen, _FIELDS, _BRIEF, {}, _in_units)


def _find_limit(row: Resource) -> int | None:
    limit: int = row.get('quota_limit', -1)  # A 2.0 server sends none.
    return limit if limit >= 0 else None


def _in_units(row: Resource) -> Resource:
    limit = row['limit']
    words = 'none' if limit is None else amount(row['resource_class'], limit)
    return {**render.in_units(row), 'limit': words}
