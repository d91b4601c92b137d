"""The service plugin. It only wires the parts together."""

import dataclasses
import functools
from collections.abc import Callable, Iterable

from neutron.common import utils as neutron_utils
from neutron_lib.api.definitions import agent_resources_synced
from neutron_lib.plugins import constants as plugin_constants
from neutron_lib.plugins import directory
from neutron_lib.services import base
from oslo_config import cfg
from oslo_context import context
from oslo_log import log

from neutron_rp_sync import compat, conf, extensions, preflight
from neutron_rp_sync.admission.takeover import Admission
from neutron_rp_sync.allocations import audit as allocation_audit
from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.api.agent_resource_allocation import Findings
from neutron_rp_sync.api.agent_resource_allocation_repair import Repairs
from neutron_rp_sync.api.agent_resource_capacity import Capacities, Fits
from neutron_rp_sync.api.agent_resource_event import Events
from neutron_rp_sync.api.agent_resource_provider import Providers
from neutron_rp_sync.api.agent_resource_status import Metrics, StatusReports
from neutron_rp_sync.api.agent_resource_sync import Syncs
from neutron_rp_sync.api.agent_resource_usage import Usages
from neutron_rp_sync.api.resource import Resource
from neutron_rp_sync.audit.run import Audit
from neutron_rp_sync.capacity import audit as capacity_audit
from neutron_rp_sync.capacity.reader import Capacity
from neutron_rp_sync.closing.brakes import Closer
from neutron_rp_sync.closing.probe import Probe
from neutron_rp_sync.health import check
from neutron_rp_sync.history import store as history
from neutron_rp_sync.nova.client import Nova
from neutron_rp_sync.nova.services import ComputeServices
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.workers import WorkerGroup
from neutron_rp_sync.placement.allocations import AllocationClient
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches
from neutron_rp_sync.placement.transport import Transport
from neutron_rp_sync.port_binding import BindingAssistant
from neutron_rp_sync.providers.directory import Directory
from neutron_rp_sync.providers.disable import Disabler
from neutron_rp_sync.providers.network_traits import NetworkFollower
from neutron_rp_sync.providers.prune import Pruner
from neutron_rp_sync.queue import orphans, servers
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters.sync_state import ReporterKey, WorkItem
from neutron_rp_sync.session import HurriedSession
from neutron_rp_sync.sources.agent_rows import AgentRowListener
from neutron_rp_sync.sources.agents import AgentSource
from neutron_rp_sync.sources.all import Sources
from neutron_rp_sync.sources.heartbeats import AgentListener
from neutron_rp_sync.sources.ovn import qos_driver
from neutron_rp_sync.sources.ovn.agents_api import AgentsApi
from neutron_rp_sync.sources.ovn.pings import Pinger
from neutron_rp_sync.sources.ovn.placement_client import SilentClient
from neutron_rp_sync.sources.ovn.source import ChassisSource
from neutron_rp_sync.sources.ovn.store import ChassisStore
from neutron_rp_sync.sources.ovn.watcher import WatcherWorker
from neutron_rp_sync.sync.reconcile import Reconciler

LOG = log.getLogger(__name__)

# Seconds between checks for dead agents, and for failed syncs that no
# heartbeat will retry.
RETRY_TICK = 5
# Seconds for which an update waits for one answer of Placement or Nova.
_PATIENCE = 4


class ResourceProviderSyncPlugin(base.ServicePluginBase):
    @neutron_utils.classproperty  # type: ignore[untyped-decorator]
    def required_service_plugins(cls) -> list[str]:  # noqa: N805
        """Have Neutron load the QoS plugin first, if it is configured."""
        return preflight.list_qos_plugins(cfg.CONF.service_plugins)

    def __init__(self) -> None:
        super().__init__()
        core = directory.get_plugin()
        settings = conf.load(cfg.CONF)
        preflight.check(cfg.CONF.service_plugins, core)
        compat.declare_native_listing(self)
        self.supported_extension_aliases = extensions.list_aliases()
        check.note_start()
        self._background = WorkerGroup()
        self.add_worker(self._background)

        placement = Placement(
            Transport.load(cfg.CONF, settings.request_timeout)
        )

        mechanisms = [
            each.obj for each in core.mechanism_manager.ordered_mech_drivers
        ]
        tunnel_device = cfg.CONF.ml2.tunnelled_network_rp_name
        agents = AgentSource(mechanisms, tunnel_device)
        ovn = core.mechanism_manager.mech_drivers.get('ovn')
        chassis = ChassisSource(ovn.obj, tunnel_device) if ovn else None
        sources = Sources(filter(None, [agents, chassis]))
        sources.index_newcomers()
        BindingAssistant(sources).wrap(mechanisms)
        reconciler = Reconciler(
            sources, placement, NearMatches(placement), settings
        )

        def work(key: ReporterKey) -> Iterable[WorkItem | None]:
            is_host = key.source == servers.SERVERS
            return settler.run(key.id) if is_host else reconciler.sync(key)

        queue = Queue(settings.workers, work)
        AgentListener(agents, queue).subscribe()
        AgentRowListener(agents, queue).subscribe()
        if chassis:
            self._take_over_chassis(chassis, queue)

        providers = Directory(sources, placement)
        capacity = Capacity(providers)
        health = check.HealthCheck(sources, settings.audit_interval)
        nova = Nova(cfg.CONF, settings.request_timeout)
        finder = Finder(providers, AllocationClient(placement), nova)
        settler = Settler(finder, queue, settings.lease_time)
        self._add_resources(
            Syncs(providers, reconciler, queue),
            Providers(
                providers,
                Disabler(reconciler, queue),
                Pruner(providers, ComputeServices(nova), queue),
                nova,
            ),
            StatusReports(health),
            Metrics(health),
            Events(),
            Capacities(capacity),
            Fits(capacity, settings.request_timeout),
            Usages(),
            Findings(finder),
            Repairs(settler),
        )
        if qos := directory.get_plugin(plugin_constants.QOS):
            Admission(_hurried(settler, settings)).take_over(core, qos)
        servers.adopt_admissions()

        tick = settings.tick
        self._add_periodic(
            'sweep', lambda: queue.wake(sources.list_unclaimed(tick)), tick
        )
        self._add_periodic('sign of life', check.note_worker, tick)
        self._add_periodic(
            'purge', lambda: history.purge(settings.history_days), tick
        )
        self._add_periodic('purge of orphans', orphans.purge, tick)

        def retry() -> None:
            for key in sources.list_retries():
                queue.request(key, Cause.RETRY)

        self._add_periodic('retry', retry, RETRY_TICK)
        closer = Closer(sources, queue)
        self._add_periodic('closing', closer.run_if_due, min(tick, RETRY_TICK))
        networks = NetworkFollower(providers, queue)
        self._add_periodic(
            'networks', networks.run_if_due, min(tick, RETRY_TICK)
        )
        if settings.reserve_withdrawn is None:
            probe = Probe(finder.allocations)
            self._add_periodic('probe', probe.run_if_due, tick)
        if settings.audit_interval:
            audit = Audit(
                providers,
                queue,
                closer,
                settings,
                {
                    last_run.CAPACITY: capacity_audit.inspect,
                    last_run.ALLOCATIONS: functools.partial(
                        allocation_audit.inspect, settler
                    ),
                },
            )
            self._add_periodic('audit', audit.run_if_due, tick)
        self._add_periodic('settling', settler.sweep, min(tick, RETRY_TICK))

    def _take_over_chassis(self, source: ChassisSource, queue: Queue) -> None:
        # ML2/OVN writes providers through this attribute of whichever plugin
        # has our type. The silent client makes those writes do nothing.
        self._placement_client = SilentClient(source.mechanism)
        self._qos_driver = qos_driver.register()
        store = ChassisStore(source, queue)
        self._background.members.append(WatcherWorker(store))
        AgentsApi(source.mechanism, store).subscribe()
        Pinger(source.mechanism).subscribe()
        # ML2/OVN's list of supported extensions lacks this one, so Neutron
        # would drop ``resources_synced`` from agents.
        self.supported_extension_aliases.append(agent_resources_synced.ALIAS)

    def _add_resources(self, *resources: Resource) -> None:
        for resource in resources:
            for name, method in resource.make_plugin_methods().items():
                setattr(self, name, method)

    def _add_periodic(
        self, name: str, task: Callable[[], None], seconds: float
    ) -> None:
        def guarded() -> None:
            context.RequestContext(overwrite=True)  # A request id of its own.
            # An exception that escaped would end the loop for good.
            try:
                task()
            except Exception:
                LOG.exception('The %s failed; it will run again', name)

        self._background.members.append(
            compat.periodic_worker(f'rp_sync {name}', guarded, seconds)
        )

    @classmethod
    def get_plugin_type(cls) -> str:
        return str(plugin_constants.PLACEMENT_REPORT)

    def get_plugin_description(self) -> str:
        return 'Syncs the resources that agents report to Placement'


def _hurried(settler: Settler, settings: conf.Settings) -> Settler:
    """Return a settler for use inside Neutron's own requests."""
    seconds = min(_PATIENCE, settings.request_timeout)
    placement = Placement(Transport.load(cfg.CONF, seconds, HurriedSession))
    finder = Finder(
        Directory(settler.finder.directory.sources, placement),
        AllocationClient(placement),
        Nova(cfg.CONF, seconds, HurriedSession),
    )
    return dataclasses.replace(settler, finder=finder)
