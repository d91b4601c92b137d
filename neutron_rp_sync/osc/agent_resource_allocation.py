"""``network agent allocation list`` and ``repair``."""

import argparse
import re
import textwrap
from collections.abc import Iterable, Iterator

from osc_lib import exceptions

from neutron_rp_sync.codes import Finding, RepairResult
from neutron_rp_sync.osc import arguments, lookup, output
from neutron_rp_sync.osc.arguments import code_of, flag, several, value
from neutron_rp_sync.osc.client import ALLOCATIONS, REPAIRS, ApiError, Resource
from neutron_rp_sync.text import amount, amounts, label, quote

# The server asks Nova about each finding of a page.
_PAGE = 200
_WIDTH = 80
_COMMAND = re.compile(r'"((?:openstack|nova-manage) [^"]*)"\.?')
_BRIEF = ('consumer_id', 'finding', 'host')
# Those that may hold a space come last, for awk.
_FIELDS = (
    *_BRIEF,
    'requested',
    'allocated',
    'verified',
    'consumer_type',
    'server_id',
    'ports',
    'provider_id',
    'provider_name',
    'server_name',
    'cure',
)
_REPAIR_BRIEF = ('consumer_id', 'finding', 'result')
_REPAIR_FIELDS = (
    *_REPAIR_BRIEF,
    'before',
    'after',
    'host',
    'provider_id',
    'provider_name',
    'reason',
)


def _amounts(by_class: Resource) -> Iterator[str]:
    for name, number in sorted(by_class.items()):
        yield f'{label(name)} {amount(name, number)}'


def _in_words(by_class: Resource) -> str:
    return amounts(by_class) or 'nothing'


def _lay_out(heading: str, *texts: str) -> Iterator[str]:
    """Put each command on lines of its own, which a shell can take."""
    yield heading
    for text in texts:
        for number, part in enumerate(_COMMAND.split(text)):
            if number % 2:
                *lines, last = (
                    [part]
                    if len(part) < _WIDTH
                    else textwrap.wrap(
                        part, _WIDTH - 3, break_on_hyphens=False
                    )
                )
                yield from (*(f'{line} \\' for line in lines), last)
            elif part.strip():
                yield f'  {part.strip()}'


def _describe(finding: Resource) -> Iterator[str]:
    words = finding['consumer_id'] or 'No device_id'
    if finding['server_name']:
        words += f' (server {quote(finding["server_name"])})'
    words += f', {finding["finding"]}'
    if provider := finding['provider_name'] or finding['provider_id']:
        words += f' on {provider}'
    if finding['port_ids']:
        words += f', port {", ".join(finding["port_ids"])}'
    return _lay_out(
        f'{words}:',
        f'Requested: {_in_words(finding["requested"])}. '
        f'Allocated: {_in_words(finding["allocated"])}.',
        finding['cure'],
    )


class ListAllocations(output.Lister):
    """List allocations that differ from what their ports were guaranteed."""

    when_empty = 'No finding.'

    takes = (
        value(
            '--host',
            'Only this host or hypervisor, in any letter case. Reads every '
            'provider of it, and so finds faults that cancel out',
        ),
        code_of(
            Finding,
            '--finding',
            'Only this finding (may be repeated)',
            action='append',
        ),
        flag('--check', 'Exit 1 if anything is listed'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        found = self.client.list(
            ALLOCATIONS, host=args.host, finding=args.finding, limit=_PAGE
        )
        found.sort(key=lambda row: (row['host'], row['consumer_id']))
        self.footer.extend(line for each in found for line in _describe(each))
        if found and args.check:
            plural = 's' if len(found) > 1 else ''
            self.failures.append(f'{len(found)} finding{plural}.')
        if args.host and not found:
            self._check_host(args)
        renderers = dict.fromkeys(('requested', 'allocated'), _amounts)
        rows = [{**each, 'ports': each['port_ids']} for each in found]
        return self.table(
            args, rows, _FIELDS, _BRIEF, {**renderers, 'ports': list}
        )

    def _check_host(self, args: argparse.Namespace) -> None:
        """Say if the host has no provider: its name may be misspelt."""
        if not lookup.providers(self.client, host=args.host, fields='id'):
            hints = lookup.provider_hints(self.client, args.host)
            fact = f'The host {quote(args.host)} has no provider to check.'
            said = self.failures if args.check else self.notes
            said.append(' '.join([fact, *hints]))


class RepairAllocations(output.Lister):
    """Set the allocations of servers to what their ports were guaranteed."""

    when_empty = 'There is nothing to repair.'

    takes = (
        several('consumer', 'Consumers (UUID); exit 1 if one of them is left'),
        flag('--all', 'Every consumer in "network agent allocation list"'),
        flag('--dry-run', 'Say what would be written, and write nothing'),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        if bool(args.consumers) == args.all:
            raise exceptions.CommandError(
                'Either name the consumers to repair, or give --all.'
            )
        consumers = self._all() if args.all else self._named(args.consumers)
        repairs = {
            uuid: self._post(uuid, not args.all)
            for uuid in dict.fromkeys(consumers)
        }
        if not args.dry_run:
            self._write(repairs)
        rows = [
            row
            for repair in repairs.values()
            for row in self._report(repair, args)
        ]
        renderers = dict.fromkeys(('before', 'after'), _amounts)
        return self.table(args, rows, _REPAIR_FIELDS, _REPAIR_BRIEF, renderers)

    def _all(self) -> list[str]:
        found = self.client.list(ALLOCATIONS, limit=_PAGE)
        # Asking again for each would wait for one timeout after another.
        self.failures.extend(
            ' '.join(map(str.strip, _describe(each)))
            for each in found
            if not each['verified']
        )
        return [each['consumer_id'] for each in found if each['verified']]

    def _named(self, typed: Iterable[str]) -> Iterator[str]:
        for each in typed:
            if uuid := arguments.as_uuid(each):
                yield uuid
            else:
                self.failures.append(
                    f'{quote(each)} is not a UUID. Give the ID of a server, '
                    'as in "network agent allocation list".'
                )

    def _post(self, consumer: str, named: bool, **seen: str) -> Resource:
        body = {
            REPAIRS.singular: {'consumer_id': consumer, 'named': named, **seen}
        }
        try:
            reply = self.client.call(REPAIRS, 'POST', json=body)
        except ApiError as error:
            # Once writes have begun, the table must say which were made.
            if not seen:
                raise
            return {'consumer_id': consumer, 'steps': [], 'error': str(error)}
        return dict(reply[REPAIRS.singular])

    def _write(self, repairs: dict[str, Resource]) -> None:
        def has(repair: Resource, field: str, wanted: str) -> bool:
            return any(step[field] == wanted for step in repair['steps'])

        ready = [repair for repair in repairs.values() if repair['seen']]
        if all(
            step['before'] == step['after'] and step['reason']
            for repair in ready
            for step in repair['steps']
        ):
            return
        # Nothing is freed on a provider while something is missing there.
        ready.sort(key=lambda each: not has(each, 'finding', Finding.MISSING))
        for first in ready:
            uuid = first['consumer_id']
            repairs[uuid] = self._post(
                uuid, first['named'], seen=first['seen']
            )

    def _report(
        self, repair: Resource, args: argparse.Namespace
    ) -> Iterator[Resource]:
        consumer = repair['consumer_id']
        if repair['error']:
            self.failures.append(f'{consumer}: {repair["error"]}')
        for step in repair['steps']:
            where = step['provider_name'] or step['host']
            if step['before'] != step['after']:
                self.footer.extend(
                    _lay_out(
                        f'{consumer} on {where}:',
                        f'From {_in_words(step["before"])} to '
                        f'{_in_words(step["after"])}.',
                    )
                )
            if step['result'] == RepairResult.LEFT:
                left = f'{consumer} is left on {where}:'
                if args.all and step['needs_other_cure']:
                    self.footer.extend(_lay_out(left, step['reason']))
                else:
                    self.failures.append(f'{left} {step["reason"]}')
            elif step['result'] == RepairResult.REPAIRABLE:
                step = {**step, 'result': 'would be repaired'}
            yield {**step, 'consumer_id': consumer}
