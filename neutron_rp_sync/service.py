"""The service plugin: wiring, policy, and the methods that Neutron calls."""

from collections.abc import Callable
from typing import Any, NoReturn

import webob.exc
from neutron import policy
from neutron_lib.callbacks import events, registry, resources
from neutron_lib.plugins import constants as plugin_constants
from neutron_lib.plugins import directory
from neutron_lib.services import base
from oslo_config import cfg
from oslo_log import log

# Neutron finds our API extension through the imported package.
import neutron_rp_sync.extensions  # noqa: F401
from neutron_rp_sync import compat, conf, policies
from neutron_rp_sync.api import definition
from neutron_rp_sync.api.agent_resource_provider import ProviderApi
from neutron_rp_sync.api.agent_resource_sync import SyncApi
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.db import queue
from neutron_rp_sync.fleet.audit import Audit
from neutron_rp_sync.model import drivers
from neutron_rp_sync.placement import session
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches
from neutron_rp_sync.placement.transport import Transport
from neutron_rp_sync.sources.heartbeats import HeartbeatListener
from neutron_rp_sync.sync import preflight
from neutron_rp_sync.sync.reconcile import Reconciler
from neutron_rp_sync.sync.workers import Pool

LOG = log.getLogger(__name__)

Resource = dict[str, Any]
Fields = list[str] | None


class ResourceProviderSyncPlugin(base.ServicePluginBase):
    supported_extension_aliases = [definition.ALIAS]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        core = directory.get_plugin()
        settings = conf.load(cfg.CONF)
        preflight.check(cfg.CONF.service_plugins, core)
        compat.declare_native_listing(self)

        taking_part = drivers.discover(
            (each.obj for each in core.mechanism_manager.ordered_mech_drivers),
            cfg.CONF.ml2.tunnelled_network_rp_name,
        )
        sessions = session.Sessions(cfg.CONF, settings)
        # ML2/OVN looks this up by name, and writes its own providers with it.
        self._placement_client = session.LibraryClient(cfg.CONF, sessions)
        placement = Placement(Transport(sessions))
        reconciler = Reconciler(
            taking_part,
            placement,
            NearMatches(placement),
            settings.lease_time,
        )
        pool = Pool(settings.workers, reconciler.sync)
        self._syncs = SyncApi(reconciler, pool, cfg.CONF.agent_down_time)
        self._providers = ProviderApi(taking_part, placement, pool)

        listener = HeartbeatListener(taking_part, pool)
        for event in (events.AFTER_CREATE, events.AFTER_UPDATE):
            registry.subscribe(listener.on_agent_event, resources.AGENT, event)
        tick = settings.tick
        self._add_periodic(
            'sweep', lambda: pool.wake(queue.unattended(grace=tick)), tick
        )
        if settings.audit_interval:
            audit = Audit(
                taking_part, placement, pool, settings.audit_interval
            )
            self._add_periodic('audit', audit.run_if_due, tick)

    def _add_periodic(
        self, name: str, task: Callable[[], None], seconds: float
    ) -> None:
        def guarded() -> None:
            # An exception that escaped would end the loop for good.
            try:
                task()
            except Exception:
                LOG.exception('The %s failed; it will run again', name)

        self.add_worker(
            compat.periodic_worker(f'rp_sync {name}', guarded, seconds)
        )

    @classmethod
    def get_plugin_type(cls) -> str:
        return str(plugin_constants.PLACEMENT_REPORT)

    def get_plugin_description(self) -> str:
        return 'Syncs the resources that agents report to Placement'

    # Each method enforces policy first. Neutron's own check comes after the
    # work for a read, and not at all for some spellings of a member action.

    def get_agent_resource_syncs(
        self, context: Any, **query: Any
    ) -> list[Resource]:
        _enforce(context, policies.GET_SYNC)
        return self._syncs.list(Query(**query))

    def get_agent_resource_sync(
        self, context: Any, id: str | None, fields: Fields = None
    ) -> Resource:
        _enforce(context, policies.GET_SYNC)
        return Query(fields=fields).project(self._syncs.show(_member(id)))

    def resync(self, context: Any, id: str, body: object = None) -> Resource:
        _enforce(context, policies.GET_SYNC, policies.RESYNC)
        return {definition.SYNC: self._syncs.resync(id)}

    def plan(self, context: Any, id: str, body: object = None) -> Resource:
        _enforce(context, policies.GET_SYNC, policies.PLAN)
        return self._syncs.plan(id)

    def get_agent_resource_providers(
        self, context: Any, **query: Any
    ) -> list[Resource]:
        _enforce(context, policies.GET_PROVIDER)
        return self._providers.list(Query(**query))

    def get_agent_resource_provider(
        self, context: Any, id: str | None, fields: Fields = None
    ) -> Resource:
        _enforce(context, policies.GET_PROVIDER)
        return Query(fields=fields).project(self._providers.show(_member(id)))

    def delete_agent_resource_provider(self, context: Any, id: str) -> None:
        _enforce(context, policies.GET_PROVIDER, policies.DELETE_PROVIDER)
        self._providers.delete(id)

    def _not_allowed(self, *args: object, **kwargs: object) -> NoReturn:
        """Neutron answers 500 for a method that a plugin lacks."""
        raise _method_not_allowed()

    create_agent_resource_sync = _not_allowed
    update_agent_resource_sync = _not_allowed
    delete_agent_resource_sync = _not_allowed
    create_agent_resource_provider = _not_allowed
    update_agent_resource_provider = _not_allowed


def _enforce(context: Any, *rules: str) -> None:
    for rule in rules:
        policy.enforce(context, rule, {})


def _member(id: str | None) -> str:
    # Neutron fetches the target of any PUT or DELETE, even with no id in it.
    if id is None:
        raise _method_not_allowed()
    return id


def _method_not_allowed() -> Exception:
    error: Exception = webob.exc.HTTPMethodNotAllowed(
        'This resource comes from what agents report, and cannot be changed '
        'that way.'
    )
    return error
