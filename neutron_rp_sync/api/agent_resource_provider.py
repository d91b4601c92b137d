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
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Observed
from neutron_rp_sync.nova.client import Nova
from neutron_rp_sync.providers import carried, directory
from neutron_rp_sync.providers.directory import Listing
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
            page = query.walk(map(_describe, listing.views.values()))
        except paging.UnknownMarker:
            reason = 'the marker names no provider of this listing'
            raise _not_found(query.marker, reason) from None
        if query.wants('resources'):
            listing = self.directory.narrow(listing, [r['id'] for r in page])
            for row in page:
                row['resources'] = self._resources(listing, row['id'])
        return query.present(page)

    def show(self, context: Any, id: str) -> Item:
        view = self._find(id)
        observed = Observed(view.provider, frozenset(), {}, {})
        try:
            if view.in_placement:
                observed = self.directory.placement.read_whole(view.provider)
        except problems.Stale:
            self._find(id)  # Raises a 404 if the provider was just deleted.
            raise
        check = self.pruner.check(
            view, observed.allocations, identify_caller(context)
        )
        contents = views.show_contents(observed)
        ports = port_db.of_devices(observed.allocations)
        for consumer in contents['consumers']:
            consumer['ports'] = sorted(
                port.id
                for port in ports[consumer['id']]
                if view.uuid in port.providers
            )
        return {
            **_describe(view),
            **contents,
            'ports': carried.list_ports(
                view, self.directory.sources, self.nova, context.global_id
            ),
            'prune': {
                'refusal': check.refusal,
                'children': [
                    {'id': child.uuid, 'name': child.name}
                    for child in check.children
                ],
                'forcible': check.forcible,
            },
        }

    def update(self, context: Any, id: str, body: Item) -> Item:
        _validate(body)
        view, caller = self._find(id), identify_caller(context)
        if body['disabled']:
            # Disabling again without a reason keeps the stored reason.
            reason = body.get('disabled_reason', view.disabled_reason)
            reason = (reason or '').strip()
            try:
                self.disabler.disable(view, reason or None, caller)
            except NotClosedYet as cause:
                raise exceptions.AgentResourceProviderNotClosed(
                    cause=cause
                ) from None
            return self.show(context, id)
        self.disabler.enable(view, caller)
        with contextlib.suppress(exceptions.AgentResourceProviderNotFound):
            return self.show(context, id)
        # The provider is not in Placement, and was listed only because it was
        # disabled. Answer with what we knew before enabling it.
        row = _describe(view._replace(disabled_reason=None, closed=None))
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

    def _prune(self, context: Any, id: str, force: bool) -> ProviderView:
        view = self._find(id)
        try:
            self.pruner.prune(view, identify_caller(context), force)
        except directory.NotFound as reason:
            raise _not_found(id, reason) from None
        except StillNeeded as reason:
            raise exceptions.AgentResourceProviderInUse(
                name=quote(view.name), reason=reason
            ) from None
        return view

    def _find(self, uuid: str) -> ProviderView:
        try:
            return self.directory.find(uuid)
        except directory.NotFound as reason:
            raise _not_found(uuid, reason) from None

    def _resources(self, listing: Listing, uuid: str) -> Item:
        view = listing.summarize(listing.views[uuid])
        totals = self.directory.read_totals(view)
        return {
            name: {'total': totals[name], 'capacity': capacity, 'used': used}
            for name, (capacity, used) in sorted(
                view.summary.resources.items()
            )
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


def _describe(view: ProviderView) -> Item:
    return {
        **views.show_place(view),
        'agent_id': view.owner.id if view.owner else None,
        'agent_type': view.naming.agent_type,
        'host': view.owner.host if view.owner else None,
        'orphaned': view.owner is None,
        'reserved': view.reserved,
    }
