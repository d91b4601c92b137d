"""``network agent capacity list`` and ``network agent capacity fit``."""

import argparse
import collections
from collections.abc import Iterator, Sequence

from neutron_rp_sync.osc import arguments, lookup, output, render
from neutron_rp_sync.osc.arguments import flag, value
from neutron_rp_sync.osc.client import CAPACITIES, FITS, Resource
from neutron_rp_sync.text import quote, why_closed

_AMOUNTS = ('capacity', 'used', 'free', 'largest_free')
_BRIEF_AMOUNTS = ('capacity', 'free', 'largest_free')
_FIELDS = (
    'kind',
    'agent_type',
    'class',
    'vnic_types',
    *_AMOUNTS,
    'hosts',
    'host',
    'physnet',
    'reserved',
    'closed',
)
_ORDER = ['kind', 'physnet', 'host', 'agent_type', 'resource_class']
# Shorter than elsewhere, for the table to fit in 80 columns.
_AGENT_TYPES = {
    arguments.OVS: 'ovs',
    arguments.SRIOV: 'sriov',
    arguments.OVN: 'ovn',
}
_FIT_FIELDS = ('host', 'class', 'requested', 'free', 'provider_name')


class ListCapacity(output.Lister):
    """Sum up what Placement has free, by physnet, agent type and class."""

    when_empty = 'Placement has no such capacity.'

    takes = (
        value('--physnet', 'Only this physical network'),
        flag('--by-host', 'Give each hypervisor its own rows'),
        flag('--long', 'Add what is used, and the hosts, to the table'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        rows = self.client.list(
            CAPACITIES,
            physnet=args.physnet,
            by_host=args.by_host or None,
            all_pages=True,
            sort_key=_ORDER,
            sort_dir=['asc'] * len(_ORDER),
        )
        if not rows:
            self.notes.extend(
                lookup.provider_hints(self.client, physnet=args.physnet)
            )
        self.footer.extend(dict.fromkeys(_held_back(rows)))
        self.footer.extend(_vnic_types(rows))
        figures = [*_AMOUNTS, 'hosts'] if args.long else _BRIEF_AMOUNTS
        brief = ['physnet', 'agent_type', 'class', *figures]
        if args.by_host:
            left_out = ('hosts',) if args.long else ('free',)
            brief = ['host', *(f for f in brief if f not in left_out)]
        return self.table(
            args,
            ({**row, 'class': row['resource_class']} for row in rows),
            _FIELDS,
            brief,
            {'agent_type': _agent_type, 'vnic_types': list},
            render.in_units,
        )


def _agent_type(name: str) -> list[str]:
    return [_AGENT_TYPES.get(name, name)]


def _held_back(rows: Sequence[Resource]) -> Iterator[str]:
    for row in rows:
        network = render.in_units(row)['physnet']
        words = row['host'], network, *_agent_type(row['agent_type'])
        where = ' '.join(filter(None, words))
        for reason, count in row['closed'].items():
            some = '1 provider is' if count == 1 else f'{count} providers are'
            yield f'{where}: {some} closed, because {why_closed(reason)}.'
        if reserved := row['reserved']:
            by_class = {row['resource_class']: reserved}
            yield f'{where}: {render.reserved(by_class)}.'


def _vnic_types(rows: Sequence[Resource]) -> Iterator[str]:
    served = collections.defaultdict(set)
    for row in rows:
        served[_agent_type(row['agent_type'])[0]].update(row['vnic_types'])
    for agent_type, names in sorted(served.items()):
        yield f'Vnic types of {agent_type}: {", ".join(sorted(names))}'


class FitPort(output.Lister):
    """List the hosts with room for a port's guarantees, or say why none has.

    The command exits 1 if no host has room. It does not consider a server's
    flavor or its other ports. By default a non-admin is told whether the port
    fits, but not on which hosts.
    """

    takes = (value('port', 'Port (name or ID)'),)

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        typed = parsed_args.port
        port = self.client.network.find_port(
            arguments.as_uuid(typed) or typed, ignore_missing=False
        )
        fit = self.client.show(FITS, port.id)
        if not fit['requested']:
            self.when_empty = (
                f'The port {quote(typed)} has no guarantee, so it rules out '
                'no host.'
            )
        elif fit['reason']:
            self.failures.append(
                f'The port {quote(typed)} fits nowhere '
                f'({fit["reason"]["code"]}). {fit["reason"]["message"]}'
            )
        elif 'hosts' not in fit:
            self.when_empty = f'The port {quote(typed)} fits: a host has room.'
        if fit['requested'] and port.binding_host_id:
            self.notes.append(
                f'The port is on {quote(port.binding_host_id)} already. What '
                'it holds there counts as used, as it does in a migration.'
            )
        rows = [
            {**each, 'host': host['host'], 'class': each['resource_class']}
            for host in fit.get('hosts', ())
            for each in host['resources']
        ]
        return self.table(
            parsed_args, rows, _FIT_FIELDS, _FIT_FIELDS, {}, render.in_units
        )
