"""Draw an agent's providers, and how they differ from what it reports."""

import collections
import textwrap
from collections.abc import Iterator, Sequence

from neutron_rp_sync.osc import render
from neutron_rp_sync.osc.client import Resource

_TRAITS_WIDTH = 63


def draw(
    agent_type: str, providers: Sequence[Resource], changes: Sequence[Resource]
) -> Iterator[str]:
    pending: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    nodes = {(p['hypervisor'], p['device'] or ''): p for p in providers}
    for change in changes:
        key = change['hypervisor'], change['device'] or ''
        pending[key].extend(render.change(change))
        nodes.setdefault(key, {})
    for hypervisor in sorted({hypervisor for hypervisor, _ in nodes}):
        devices = sorted(d for h, d in nodes if h == hypervisor and d)
        key = hypervisor, ''
        yield hypervisor
        yield from _node(
            '`-- ',
            '    |   ' if devices else '        ',
            agent_type,
            nodes.get(key, {}),
            pending[key],
        )
        for device in devices:
            last = device == devices[-1]
            yield from _node(
                '    `-- ' if last else '    |-- ',
                '        ' if last else '    |   ',
                device,
                nodes[hypervisor, device],
                pending[hypervisor, device],
            )


def _node(
    branch: str, indent: str, name: str, provider: Resource, changes: list[str]
) -> Iterator[str]:
    if not provider:
        name += ' (not in Placement)'
    elif not provider['reported']:
        name += ' (not reported)'
    elif provider['physnet']:
        name += f' ({provider["physnet"]})'
    yield branch + name
    lines = list(render.resources(provider.get('resources', {}), bars=True))
    if closed := render.closed(provider):
        lines.insert(0, closed)
    traits = textwrap.wrap(' '.join(provider.get('traits', ())), _TRAITS_WIDTH)
    for title, rows in (('traits ', traits), ('resync:', changes)):
        lines.extend(
            f'{" " * len(title) if index else title} {row}'
            for index, row in enumerate(rows)
        )
    yield from (indent + line for line in lines)
