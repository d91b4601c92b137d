"""Amounts, problems and changes, in words that people read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from neutron_rp_sync.osc import arguments
from neutron_rp_sync.osc.client import Resource
from neutron_rp_sync.text import (
    amount,
    amounts,
    label,
    quote,
    scaled,
    why_closed,
)

_KINDS = {'tunnel': '(tunnel)', 'packet_rate': '(any)', 'none': '(none)'}
_AMOUNTS = (
    'capacity',
    'used',
    'free',
    'largest_free',
    'reserved',
    'requested',
    'guaranteed',
)


def in_units(row: Resource) -> Resource:
    """Rewrite a row about one resource class for a table."""
    kind = row['resource_class']
    return {
        **row,
        **{name: amount(kind, row[name]) for name in _AMOUNTS if name in row},
        'class': label(kind),
        'physnet': row.get('physnet') or _KINDS.get(row.get('kind', '')),
    }


def usage(resource_class: str, figures: Mapping[str, int]) -> str:
    """Format as ``2.5 / 10 Gbit/s``, or ``500 Mbit/s / 10 Gbit/s``."""
    if figures['used'] == figures['total'] and not figures['capacity']:
        # The agent no longer reports this class. The sync has cut the total to
        # what is allocated, and reserved it.
        return f'{amount(resource_class, figures["used"])} used, closed'
    used, unit = scaled(resource_class, figures['used'])
    total, total_unit = scaled(resource_class, figures['total'])
    if unit == total_unit or not figures['used']:
        unit = ''
    words = f'{used}{unit} / {total}{total_unit}'
    if figures['capacity'] != figures['total']:
        usable = amount(resource_class, figures['capacity'])
        if usable != total + total_unit:
            words += f' ({usable} usable)'
    return words


def bar(done: int, whole: int, width: int) -> str:
    """Draw a bar that is empty only at 0, and full only at 100%."""
    if done <= 0:
        filled = 0
    elif done >= whole:
        filled = width
    else:
        filled = min(max(round(width * done / whole), 1), width - 1)
    return f'[{"#" * filled}{"." * (width - filled)}]'


def resources(by_class: Resource, bars: bool = False) -> Iterator[str]:
    width = max(map(len, map(label, by_class)), default=0)
    for name, figures in by_class.items():
        gauge = bar(figures['used'], figures['capacity'], 20) + ' '
        yield (
            f'{label(name):{max(width, 7)}} {gauge if bars else ""}'
            + usage(name, figures)
        )


def consumers(found: Sequence[Resource]) -> Iterator[str]:
    for consumer in found:
        yield f'{consumer["id"]}  {amounts(consumer["resources"])}'


def port(carried: Resource) -> str:
    """Describe a port's server or device, its project and its guarantee."""
    words = f'port {carried["id"]} of project {carried["project_id"]}'
    if carried['server_name'] is not None:
        name = quote(carried['server_name'])
        words = f'server {name} ({carried["device_id"]}), {words}'
    elif carried['device_id']:
        words = f'device {carried["device_id"]}, {words}'
    doubt = '' if carried['certain'] else '; it may be on another NIC'
    return f'{words}: {amounts(carried["guarantee"]) or "no guarantee"}{doubt}'


def problems(found: Sequence[Resource]) -> Iterator[str]:
    return (f'{each["code"]}: {each["message"]}' for each in found)


def sync_problems(sync: Resource) -> list[Resource]:
    error = {'code': sync['error_code'], 'message': sync['error_message']}
    return [*([error] if sync['error_code'] else []), *sync['warnings']]


def closed(resource: Resource) -> str:
    """Return why a provider or an agent takes no new port, or ''."""
    if resource.get('disabled'):
        reason = resource['disabled_reason']
        return f'disabled: {reason}' if reason else 'disabled'
    why = resource.get('closed_reason')
    return f'closed, because {why_closed(why)}' if why else ''


def reserved(by_class: Mapping[str, int]) -> str:
    return f'{amounts(by_class)} reserved for ports that have no allocation'


def time(iso: str) -> list[str]:
    """Replace the 'T' with a space, so that a narrow column can wrap there."""
    return [iso.replace('T', ' ')]


def agent_type(name: str) -> list[str]:
    return [arguments.SHORT_AGENT_TYPES.get(name, name)]


def agent(sync: Resource) -> str:
    return f'{sync["agent_type"]} {sync["id"]} on {sync["host"]}'


def change(planned: Resource) -> Iterator[str]:
    """Say what one planned write does, a line for each difference."""
    action, before, after = (planned[k] for k in ('action', 'before', 'after'))
    if action == 'create_provider':
        yield 'create the provider'
    elif action == 'update_provider':
        if before['name'] != after['name']:
            yield f'rename from {before["name"]}'
        if before['parent_id'] != after['parent_id']:
            yield f'move under {after["parent_id"]}'
    elif action == 'set_traits':
        yield from (f'add {t}' for t in after if t not in before)
        yield from (f'remove {t}' for t in before if t not in after)
    elif action == 'set_inventories':
        for name in sorted({*before, *after}):
            yield from _inventory_change(
                name, before.get(name), after.get(name)
            )
    else:
        yield action  # An action that only a newer server knows.


def _inventory_change(name: str, old: Any, new: Any) -> Iterator[str]:
    if not (old and new):
        totals = [
            amount(name, x['total']) if x else 'none' for x in (old, new)
        ]
        yield f'{label(name)}: {totals[0]} -> {totals[1]}'
        return
    for field in new:
        before, after = old[field], new[field]
        if before == after:
            continue
        subject = f'{label(name)} {field}'
        if field in ('total', 'reserved'):
            rounded = amount(name, before), amount(name, after)
            # A change that rounding would hide keeps its bare numbers.
            if rounded[0] != rounded[1]:
                before, after = rounded
                subject = subject.removesuffix(' total')
        yield f'{subject}: {before} -> {after}'
