"""/agent-resource-providers: list, show, update and delete."""

import contextlib
import dataclasses
from typing import Any

from neutron_lib import exceptions as lib_exceptions

from neutron_rp_sync.api import exceptions, paging, views
from neutron_rp_sync.api.definitions import agent_resource_provider_disable
from neutron_rp_sync.api.definitions import agent_resource_sync as definition
from neutron_rp_sync.api.resource import Item, Items, Resource, identify_caller
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Observed
from neutron_rp_sync.nova.client import Nova
from neutron_rp_sync.providers import carried, directory
from neutron_rp_sync.providers.directory import Entry, Listing
from neutron_rp_sync.providers.disable import Disabler, NotClosedYet
from neutron_rp_sync.providers.prune import Pruner, StillNeeded
from neutron_rp_sync.text import quote

_LONGEST_REASON = 255


@dataclasses.dataclass(frozen=True)
class Providers(Resource):
    name = definition.PROVIDER
    collection = definition.PROVIDERS
    attributes = (
        definition.RESOURCE_ATTRIBUTE_MAP[collection]
        | agent_resource_provider_disable.RESOURCE_ATTRIBUTE_MAP[collection]
    )
    actions = tuple(definition.ACTION_MAP[name])

    directory: directory.Directory
    disabler: Disabler
    pruner: Pruner
    nova: Nova

    def list(self, context: Any, query: paging.Query) -> Items:
        listing = self.directory.search(query.conditions)
        try:
            page = query.walk(map(_describe, listing.entries.values()))
        except paging.UnknownMarker:
            reason = 'the marker names no provider of this listing'
            raise _not_found(query.marker, reason) from None
        if query.wants('resources'):
            listing = self.directory.narrow(listing, [r['id'] for r in page])
            for row in page:
                row['resources'] = self._resources(listing, row['id'])
        return query.present(page)

    def show(self, context: Any, id: str) -> Item:
        entry = self._find(id)
        observed = Observed(entry.provider, frozenset(), {}, {})
        try:
            if entry.in_placement:
                observed = self.directory.placement.read_whole(entry.provider)
        except problems.Stale:
            self._find(id)  # A 404, if it has just been deleted.
            raise
        check = self.pruner.check(
            entry, observed.allocations, identify_caller(context)
        )
        contents = views.show_contents(observed)
        ports = port_db.of_devices(observed.allocations)
        for consumer in contents['consumers']:
            consumer['ports'] = sorted(
                port.id
                for port in ports[consumer['id']]
                if entry.provider.uuid in port.providers
            )
        return {
            **_describe(entry),
            **contents,
            'ports': carried.list_ports(
                entry, self.directory.sources, self.nova, context.global_id
            ),
            'prune': {
                'refusal': check.refusal,
                'children': [
                    {'id': child.uuid, 'name': child.name}
                    for child in check.children
                ],
                'host_alive': check.host_alive,
                'forcible': check.forcible,
            },
        }

    def update(self, context: Any, id: str, body: Item) -> Item:
        _validate(body)
        entry, caller = self._find(id), identify_caller(context)
        if body['disabled']:
            # To disable it again, with no reason given, keeps the old one.
            reason = entry.disabled.reason if entry.disabled else None
            reason = (body.get('disabled_reason', reason) or '').strip()
            try:
                self.disabler.disable(entry, reason or None, caller)
            except NotClosedYet as cause:
                raise exceptions.AgentResourceProviderNotClosed(
                    cause=cause
                ) from None
            return self.show(context, id)
        self.disabler.enable(entry, caller)
        with contextlib.suppress(exceptions.AgentResourceProviderNotFound):
            return self.show(context, id)
        # Placement had lost it, and only its being disabled kept it listed.
        row = _describe(entry._replace(disabled=None, closed=None))
        return {
            **row,
            'resources': {},
            'traits': [],
            'consumers': [],
            'ports': [],
        }

    def delete(self, context: Any, id: str) -> None:
        self._prune(context, id, force=False)

    def force_prune(self, context: Any, id: str) -> Item:
        return {self.name: _describe(self._prune(context, id, force=True))}

    def _prune(self, context: Any, id: str, force: bool) -> Entry:
        entry = self._find(id)
        try:
            self.pruner.prune(entry, identify_caller(context), force)
        except directory.NotFound as reason:
            raise _not_found(id, reason) from None
        except StillNeeded as reason:
            raise exceptions.AgentResourceProviderInUse(
                name=quote(entry.provider.name), reason=reason
            ) from None
        return entry

    def _find(self, uuid: str) -> Entry:
        try:
            return self.directory.find(uuid)
        except directory.NotFound as reason:
            raise _not_found(uuid, reason) from None

    def _resources(self, listing: Listing, uuid: str) -> Item:
        entry = listing.entries[uuid]
        summary = listing.summary(entry)
        totals = self.directory.read_totals(entry, summary)
        return {
            name: {'total': totals[name], 'capacity': capacity, 'used': used}
            for name, (capacity, used) in sorted(summary.resources.items())
            if name in totals
        }


def _not_found(id: object, reason: object) -> Exception:
    return exceptions.AgentResourceProviderNotFound(
        id=quote(id), reason=reason
    )


def _validate(body: Item) -> None:
    reason = body.get('disabled_reason')
    if 'disabled' not in body:
        fault = 'give disabled, as true or false'
    elif reason is None:
        return
    elif not body['disabled']:
        fault = 'disabled_reason needs disabled to be true'
    elif not isinstance(reason, str) or len(reason) > _LONGEST_REASON:
        fault = (
            f'disabled_reason must be text of at most {_LONGEST_REASON} '
            'characters'
        )
    else:
        return
    raise lib_exceptions.BadRequest(resource=definition.PROVIDER, msg=fault)


def _describe(entry: Entry) -> Item:
    provider, agent, offer = entry.provider, entry.reporter, entry.offer
    return {
        'id': provider.uuid,
        'name': provider.name,
        'parent_id': provider.parent,
        'agent_id': agent.id if agent else None,
        'agent_type': entry.naming.agent_type,
        'host': agent.host if agent else None,
        'hypervisor': entry.key.hypervisor,
        'device': entry.key.device,
        'physnet': offer.physnet if offer else None,
        'orphaned': agent is None,
        **views.show_closed(entry.closed),
        'reserved': entry.reserved,
        **views.show_disabled(entry.disabled),
    }
