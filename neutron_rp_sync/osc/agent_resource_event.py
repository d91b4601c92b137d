"""``network agent sync history``."""

import argparse
from collections.abc import Iterator

from neutron_rp_sync.codes import Action
from neutron_rp_sync.osc import arguments, lookup, output, render
from neutron_rp_sync.osc.arguments import flag, value
from neutron_rp_sync.osc.client import EVENTS, Resource
from neutron_rp_sync.text import amount, label

_PAGE = 1000
_VNIC_TYPE = 'CUSTOM_VNIC_TYPE_'
# Free text comes last, so that awk can count the columns before it.
_FIELDS = (
    'id',
    'time',
    'action',
    'trigger',
    'user_id',
    'request_id',
    'agent_id',
    'agent_type',
    'host',
    'hypervisor',
    'provider_id',
    'provider_name',
    'change',
)
_RAW = ('before', 'after', 'message')
_BRIEF = ('time', 'subject', 'change', 'by')
_VERBS = {
    Action.RESYNC.value: 'resync requested',
    Action.DISABLE.value: 'disabled',
    Action.ENABLE.value: 'enabled',
    Action.PRUNE.value: 'pruned',
}


class ListEvents(output.Lister):
    """List what changed and who asked, oldest first.

    The history has each write to Placement, each failure and recovery, and
    each operator's action. Events are kept after their agent is deleted.
    """

    when_empty = 'The history has no such event.'

    takes = (
        value('agent', f'Only this agent ({arguments.AGENT_HELP})', nargs='?'),
        value('--host', 'Only this host or hypervisor, in any letter case'),
        value(
            '--since',
            'Only what is newer: an age such as 90m, 12h or 7d, or a date and '
            'time, in UTC unless it has an offset',
            metavar='<time>',
            type=arguments.moment,
        ),
        flag(
            '--long',
            'Add the request ID, and whole user IDs, traits and messages',
        ),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> output.Table:
        args = parsed_args
        events = self._find(args)
        if not events:
            self.notes.extend(
                lookup.agent_hints(self.client, args.host or args.agent)
            )
        whole = args.long or not output.is_plain_table(args)
        rows = [
            {
                **event,
                'time': event['created_at'],
                'change': list(_change(event, whole)),
            }
            for event in events
        ]
        raw = _RAW if args.formatter in ('json', 'yaml') else ()
        return self.table(
            args,
            rows,
            (*_FIELDS, *raw),
            (*_BRIEF, 'request_id') if args.long else _BRIEF,
            {
                'change': list,
                'agent_type': render.agent_type,
                'time': render.time,
            },
            lambda row: _in_words(row, args.long),
        )

    def _find(self, args: argparse.Namespace) -> list[Resource]:
        agent = self._identify(args.agent) if args.agent else {}
        if agent is None:
            return []
        filters = {'host': args.host, 'since': args.since, **agent}
        events = self.client.list(EVENTS, limit=_PAGE, **filters)
        # The agent argument has replaced --host as the ``host`` filter, so
        # apply --host here.
        if args.host and 'host' in agent:
            return [each for each in events if _is_on(args.host, each)]
        return events

    def _identify(self, typed: str) -> Resource | None:
        """Return the filter that selects the typed agent's events, or None.

        This searches the history, not the agents, because the agent may have
        been deleted.
        """
        spellings = [typed, arguments.as_uuid(typed) or typed]
        readings: list[Resource] = [
            {'agent_id': spellings},
            {'host': typed},
            {'agent_id_prefix': [typed, typed.lower()]},
        ]
        for filters in readings:
            if any(self.client.pages(EVENTS, limit=1, fields='id', **filters)):
                return filters
        return None


def _is_on(host: str, event: Resource) -> bool:
    names = event['host'] or '', event['hypervisor'] or ''
    return host.casefold() in map(str.casefold, names)


def _change(event: Resource, whole: bool) -> Iterator[str]:
    action, message = event['action'], event['message']
    if action == Action.FAILED:
        yield f'failed: {event["after"]}'
        if whole:
            yield message
    elif action == Action.RECOVERED:
        yield f'recovered from {event["before"]}'
    elif action in _VERBS:
        yield _VERBS[action] + (f': {message}' if message else '')
    elif action in (Action.REPAIR, Action.PLACE):
        verb = 'changed' if action == Action.PLACE else 'repaired'
        yield f'{verb}: {message}'
        sides = event['before'], event['after']
        for name in sorted({*sides[0], *sides[1]}):
            old, new = (amount(name, side.get(name, 0)) for side in sides)
            yield f'{label(name)}: {old} -> {new}'
    elif action == Action.SET_TRAITS and not whole:
        yield from _count_vnic_types(list(render.change(event)))
    else:
        yield from render.change(event)
        if message:
            yield message


def _count_vnic_types(lines: list[str]) -> Iterator[str]:
    """Replace several vnic traits with their count, to keep rows short."""
    yield from (line for line in lines if _VNIC_TYPE not in line)
    for verb in ('add', 'remove'):
        start = f'{verb} {_VNIC_TYPE}'
        alike = [line for line in lines if line.startswith(start)]
        if len(alike) > 1:
            yield f'{verb} {len(alike)} {_VNIC_TYPE}*'
        else:
            yield from alike


def _in_words(event: Resource, long: bool) -> Resource:
    kind = render.agent_type(event['agent_type'] or '')[0]
    subject = f'{event["host"] or event["hypervisor"] or ""} {kind}'
    if name := event['provider_name']:
        device = name.split(':', 2)[2:]
        subject = ' '.join([event['hypervisor'] or '', *(device or [kind])])
    user = event['user_id'] and event['user_id'][: None if long else 8]
    return {
        **event,
        'subject': subject.strip(),
        'by': f'user {user}' if user else event['trigger'],
    }
