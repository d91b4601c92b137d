"""A REST resource, and the plugin methods that Neutron calls for it."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import webob.exc
from neutron import policy

from neutron_rp_sync.api import exceptions
from neutron_rp_sync.api.paging import Query

Item = dict[str, Any]
Items = list[Item]


class Resource:
    """The base of our REST resources.

    A method that is not overridden is answered with a 405.
    """

    name: ClassVar[str]
    collection: ClassVar[str]
    attributes: ClassVar[Mapping[str, Mapping[str, Any]]]
    # The member actions: names of methods that take a context and an ID.
    actions: ClassVar[tuple[str, ...]] = ()
    # Whether items have a ``project_id`` that policy rules can check.
    has_owner: ClassVar[bool] = False

    def list(self, context: Any, query: Query) -> Items:
        raise _not_allowed()

    def show(self, context: Any, id: str) -> Item:
        raise _not_allowed()

    def create(self, context: Any, body: Item) -> Item:
        raise _not_allowed()

    def update(self, context: Any, id: str, body: Item) -> Item:
        raise _not_allowed()

    def delete(self, context: Any, id: str) -> None:
        raise _not_allowed()

    def make_plugin_methods(self) -> dict[str, Callable[..., Any]]:
        """Return the plugin methods that Neutron may call, by name.

        Unsupported methods are included: Neutron answers 500 if one is
        missing.
        """
        name = self.name

        def get_items(context: Any, **query: Any) -> Items:
            return self.list(context, Query(self.attributes, **query))

        def get_item(context: Any, id: str | None, fields: Any = None) -> Item:
            # Neutron fetches the target of any PUT or DELETE, even with no ID.
            if id is None:
                raise _not_allowed()
            item = self.show(context, _decode(id))
            return Query(self.attributes, fields=fields).project(item)

        # Neutron passes the body either by position or as a keyword named
        # after the resource.
        def create(context: Any, *body: Item, **named: Item) -> Item:
            (request,) = (*body, *named.values())
            return self.create(context, request[name])

        def update(context: Any, id: str, *body: Item, **named: Item) -> Item:
            (request,) = (*body, *named.values())
            return self.update(context, id, request[name])

        def act(action: str) -> Callable[..., Any]:
            method = getattr(self, action)
            return lambda context, id, body=None: method(context, _decode(id))

        read = f'get_{name}'
        changes: dict[str, Callable[..., Any]] = {
            f'create_{name}': create,
            f'update_{name}': update,
            f'delete_{name}': self.delete,
            **{action: act(action) for action in self.actions},
        }
        return {
            f'get_{self.collection}': self._guard(get_items, read),
            read: self._guard(get_item, read),
            **{
                k: self._guard(method, read, k)
                for k, method in changes.items()
            },
        }

    def _guard(
        self, method: Callable[..., Any], *rules: str
    ) -> Callable[..., Any]:
        """Wrap ``method`` so that the policy rules are enforced first.

        For a read, Neutron checks policy only after the work is done. For some
        spellings of a member action's URL, it does not check at all.
        """

        def guarded(context: Any, *args: Any, **kwargs: Any) -> Any:
            own = {'project_id': context.project_id}
            for rule in rules:
                policy.enforce(context, rule, own if self.has_owner else {})
            # Make the context current, so that calls to Placement carry its
            # request ID.
            context.update_store()
            with exceptions.placement_needed():
                return method(context, *args, **kwargs)

        return guarded


def identify_caller(context: Any) -> dict[str, str | None]:
    return {'user_id': context.user_id, 'request_id': context.global_id}


def _decode(id: str) -> str:
    """Decode an ID as UTF-8. Neutron's router leaves it as Latin-1."""
    return id.encode('latin-1').decode(errors='replace')


def _not_allowed() -> Exception:
    error: Exception = webob.exc.HTTPMethodNotAllowed(
        'This resource does not have that method.'
    )
    return error
