"""Resolve typed names to agents and providers, or suggest close matches."""

import argparse
import re
from collections.abc import Iterable, Sequence
from typing import Any

from osc_lib import exceptions

from neutron_rp_sync.osc import arguments, render
from neutron_rp_sync.osc.client import PROVIDERS, SYNCS, Client, Resource
from neutron_rp_sync.text import printable, quote, short_name, some_of

_MOST_LISTED = 20
_WHO = ['id', 'host', 'agent_type']


def syncs(client: Client, **filters: object) -> list[Resource]:
    return in_host_order(client.list(SYNCS, **filters))


def in_host_order(found: Iterable[Resource]) -> list[Resource]:
    return sorted(found, key=lambda sync: (sync['host'], sync['agent_type']))


def agent(client: Client, typed: str) -> Resource:
    """Find the sync of one agent: by ID, else host, else start of an ID."""
    name, uuid = typed.strip(), arguments.as_uuid(typed)
    if not name:
        raise exceptions.CommandError('The name of an agent cannot be empty.')
    ids = list(dict.fromkeys(filter(None, (typed, name, uuid))))
    by_id = {sync['id']: sync for sync in syncs(client, id=ids)}
    for each in ids:
        if each in by_id:
            return by_id[each]
    found = syncs(client, host=name)
    if not found and uuid:
        # The server's 404 says why this agent has no sync.
        return client.show(SYNCS, uuid)
    if not found:
        everyone = client.list(SYNCS, fields=_WHO)
        found = _starting_with(name, everyone)
        if len(found) == 1:
            return client.show(SYNCS, found[0]['id'])
        if not found:
            hint = did_you_mean(name, (each['host'] for each in everyone))
            raise exceptions.CommandError(
                f'No agent that reports resources has the ID or the host '
                f'{quote(name)}. {hint}'.strip()
            )
    if len(found) > 1:
        lines = (
            printable(
                f'  {each["id"]}  {each["agent_type"]} on {each["host"]}'
            )
            for each in in_host_order(found)[:_MOST_LISTED]
        )
        raise exceptions.CommandError(
            f'{quote(name)} matches {len(found)} agents. Give the ID of one, '
            'or its start:\n' + '\n'.join(lines)
        )
    return found[0]


def _starting_with(start: str, everyone: Sequence[Resource]) -> list[Resource]:
    # Try the exact case first, since chassis names are case-sensitive. Then
    # ignore case, for UUIDs.
    return [each for each in everyone if each['id'].startswith(start)] or [
        each
        for each in everyone
        if each['id'].casefold().startswith(start.casefold())
    ]


def providers(client: Client, **filters: object) -> list[Resource]:
    # Each page would make the server list all of Placement, so turn paging
    # off.
    return client.list(
        PROVIDERS, sort_key='name', sort_dir='asc', all_pages=True, **filters
    )


def provider_id(client: Client, typed: str) -> str:
    if uuid := arguments.as_uuid(typed):
        return uuid
    if found := providers(client, name=typed, fields='id'):
        return str(found[0]['id'])
    everything = providers(client, fields=['id', 'name'])
    names = [each['name'] for each in everything]
    words = set(typed.casefold().split(':'))
    # Suggest the providers that match a partial name, like "cmp1:br-a".
    partly = [n for n in names if words <= set(n.casefold().split(':'))]
    hint = _question(partly) or did_you_mean(typed, names)
    raise exceptions.CommandError(
        f'No provider of a Neutron agent is named {quote(typed)}. '
        + (
            hint
            or 'Their names are <hypervisor>:<agent type>[:<device>]; those '
            'of a host are in "network agent provider list --host".'
        )
    )


def nobody_matches(client: Client, args: argparse.Namespace) -> str:
    wanted = [f'on the host {quote(args.host)}'] if args.host else []
    if args.agent_type:
        wanted.append(f'of the type {quote(args.agent_type[0])}')
    fact = f'No agent {" and ".join(wanted)} reports resources to Placement.'
    return ' '.join([fact, *agent_hints(client, args.host, args.agent_type)])


def agent_hints(
    client: Client, host: str | None, agent_types: Sequence[str] | None = None
) -> list[str]:
    """Return "Did you mean" hints for a host or type that matched nothing."""
    if not (host or agent_types):
        return []
    everyone = client.list(SYNCS, fields=_WHO)
    found = [option_hint('--host', host, (e['host'] for e in everyone))]
    if agent_types:
        present = {each['agent_type'] for each in everyone}
        found.append(_agent_type_hint(agent_types, present))
    return list(filter(None, found))


def _agent_type_hint(wanted: Sequence[str], present: set[str]) -> str:
    if {t.casefold() for t in wanted} & {t.casefold() for t in present}:
        return ''
    typed = _letters(wanted[0])
    near = {
        agent_type
        for word, agent_types in arguments.AGENT_TYPES.items()
        if word in typed or _is_like(typed, word)
        for agent_type in agent_types
    }
    near.update(t for t in present if _is_like(typed, _letters(t)))
    names = [render.agent_type(t)[0] for t in near & present]
    return _question(names, '--agent-type ')


def provider_hints(
    client: Client, host: str | None = None, physnet: str | None = None
) -> list[str]:
    if not (host or physnet):
        return []
    known = providers(client, fields=['id', 'host', 'hypervisor', 'physnet'])
    hosts = (each[key] for each in known for key in ('host', 'hypervisor'))
    physnets = {each['physnet'] for each in known}
    found = [option_hint('--host', host, hosts)]
    if physnet and physnet not in physnets:
        found.append(did_you_mean(physnet, physnets, '--physnet '))
    return list(filter(None, found))


def option_hint(
    option: str, typed: str | None, known: Iterable[str | None]
) -> str:
    """Return a hint, unless ``typed`` is in ``known`` in any letter case."""
    names = set(filter(None, known))
    if not typed or typed.casefold() in map(str.casefold, names):
        return ''
    return did_you_mean(typed, names, f'{option} ')


def did_you_mean(
    typed: str, known: Iterable[str | None], prefix: str = ''
) -> str:
    names = set(filter(None, known))
    bare = _letters(short_name(typed))
    near = [name for name in names if _letters(short_name(name)) == bare]
    return _question(
        near or [n for n in names if _is_like(bare, _letters(short_name(n)))],
        prefix,
    )


def _question(names: Iterable[str], prefix: str = '') -> str:
    choices = some_of((prefix + quote(name) for name in sorted(names)), 5)
    return f'Did you mean {choices}?' if choices else ''


def _letters(name: str) -> str:
    """Drop what people spell differently: case, punctuation, padding zeros."""
    return re.sub(r'(?<!\d)0+(?=\d)|[\W_]', '', name.casefold())


def _is_like(typed: str, name: str) -> bool:
    # Names with different numbers, like cmp1 and cmp2, are not typos.
    if re.findall(r'\d+', typed) != re.findall(r'\d+', name):
        return False
    # Imported late, so that it does not slow every ``openstack`` command.
    import difflib

    return difflib.SequenceMatcher(None, typed, name).ratio() >= 0.75


def find_project(
    app: Any, typed: str | None, domain: str | None = None
) -> str:
    """Return a project's ID; without ``typed``, that of the caller's project.

    A UUID is not looked up in Keystone, since the project may have been
    deleted.
    """
    manager = app.client_manager
    if typed and arguments.as_uuid(typed):
        return typed
    own = manager.auth_ref
    if own and typed in (None, own.project_name) and not domain:
        return str(own.project_id)
    identity, within = manager.sdk_connection.identity, {}
    if domain:
        found = identity.find_domain(domain, ignore_missing=False)
        within['domain_id'] = found.id
    return str(identity.find_project(typed, ignore_missing=False, **within).id)
