"""Resources for openstacksdk: ``AgentResourceSync.list(conn.network)``."""

from typing import Any
from urllib import parse

from keystoneauth1 import adapter
from openstack import exceptions, resource


def _filters(names: str) -> resource.QueryParameters:
    return resource.QueryParameters(
        'fields', 'sort_key', 'sort_dir', *names.split()
    )


def _url(item: resource.Resource, *action: str) -> str:
    return '/'.join([item.base_path, parse.quote(item.id, safe=''), *action])


class AgentResourceSync(resource.Resource):
    resource_key = 'agent_resource_sync'
    resources_key = 'agent_resource_syncs'
    base_path = '/agent-resource-syncs'
    allow_list = True
    allow_fetch = True
    _query_mapping = _filters(
        'id host agent_type alive state resources_synced trigger attempts '
        'error_code requested_revision finished_revision failed stuck '
        'closed closed_reason'
    )

    host = resource.Body('host')
    agent_type = resource.Body('agent_type')
    alive = resource.Body('alive')
    state = resource.Body('state')
    resources_synced = resource.Body('resources_synced')
    trigger = resource.Body('trigger')
    attempts = resource.Body('attempts')
    error_code = resource.Body('error_code')
    error_message = resource.Body('error_message')
    warnings = resource.Body('warnings')
    requested_at = resource.Body('requested_at')
    requested_revision = resource.Body('requested_revision')
    finished_revision = resource.Body('finished_revision')
    last_attempt_at = resource.Body('last_attempt_at')
    last_synced_at = resource.Body('last_synced_at')
    failed = resource.Body('failed')
    stuck = resource.Body('stuck')
    closed = resource.Body('closed')
    closed_reason = resource.Body('closed_reason')

    def fetch(
        self, session: adapter.Adapter, *args: Any, **kwargs: Any
    ) -> Any:
        # A chassis' name may contain a dot. Without ``.json``, Neutron would
        # take the text after the last dot for the format of the reply.
        path = f'{_url(self)}.json'.replace('%', '%%')
        kwargs |= {'requires_id': False, 'base_path': path}
        return super().fetch(session, *args, **kwargs)

    def resync(self, session: adapter.Adapter) -> 'AgentResourceSync':
        """Request a sync, without waiting for it.

        The sync has ended when ``finished_revision`` reaches
        ``requested_revision``.
        """
        self._translate_response(session.put(_url(self, 'resync'), json={}))
        return self

    def plan(self, session: adapter.Adapter) -> dict[str, Any]:
        """Return what a resync would write."""
        response = session.get(_url(self, 'plan'))
        exceptions.raise_from_response(response)
        return dict(response.json())


class AgentResourceProvider(resource.Resource):
    resource_key = 'agent_resource_provider'
    resources_key = 'agent_resource_providers'
    base_path = '/agent-resource-providers'
    allow_list = True
    allow_fetch = True
    allow_commit = True
    allow_delete = True
    _query_mapping = _filters(
        'id name parent_id agent_id agent_type host hypervisor device '
        'physnet orphaned closed closed_reason disabled'
    )

    parent_id = resource.Body('parent_id')
    agent_id = resource.Body('agent_id')
    agent_type = resource.Body('agent_type')
    host = resource.Body('host')
    hypervisor = resource.Body('hypervisor')
    device = resource.Body('device')
    physnet = resource.Body('physnet')
    orphaned = resource.Body('orphaned')
    closed = resource.Body('closed')
    closed_reason = resource.Body('closed_reason')
    reserved = resource.Body('reserved')
    resources = resource.Body('resources')
    traits = resource.Body('traits')
    consumers = resource.Body('consumers')
    ports = resource.Body('ports')
    prune = resource.Body('prune')
    disabled = resource.Body('disabled')
    disabled_reason = resource.Body('disabled_reason')

    def force_prune(self, session: adapter.Adapter) -> None:
        """Delete a provider that no agent reports, without asking Nova."""
        response = session.put(_url(self, 'force_prune'), json={})
        exceptions.raise_from_response(response)


class AgentResourceStatusReport(resource.Resource):
    resource_key = 'agent_resource_status_report'
    resources_key = 'agent_resource_status_reports'
    base_path = '/agent-resource-status-reports'
    allow_list = True
    allow_fetch = True
    _query_mapping = _filters('id level')

    level = resource.Body('level')
    agents = resource.Body('agents')
    audit = resource.Body('audit')
    periodic_worker = resource.Body('periodic_worker')
    disabled_providers = resource.Body('disabled_providers')
    closed_agents = resource.Body('closed_agents')
    problems = resource.Body('problems')
    waiting = resource.Body('waiting')


class AgentResourceMetric(resource.Resource):
    resource_key = 'agent_resource_metric'
    resources_key = 'agent_resource_metrics'
    base_path = '/agent-resource-metrics'
    allow_list = True
    _query_mapping = _filters('id type')

    type = resource.Body('type')
    help = resource.Body('help')
    samples = resource.Body('samples')


class AgentResourceEvent(resource.Resource):
    resource_key = 'agent_resource_event'
    resources_key = 'agent_resource_events'
    base_path = '/agent-resource-events'
    allow_list = True
    _query_mapping = _filters(
        'id action agent_id agent_type host hypervisor provider_id trigger '
        'user_id request_id agent_id_prefix since'
    )

    created_at = resource.Body('created_at')
    action = resource.Body('action')
    agent_id = resource.Body('agent_id')
    agent_type = resource.Body('agent_type')
    host = resource.Body('host')
    hypervisor = resource.Body('hypervisor')
    provider_id = resource.Body('provider_id')
    provider_name = resource.Body('provider_name')
    before = resource.Body('before')
    after = resource.Body('after')
    message = resource.Body('message')
    trigger = resource.Body('trigger')
    user_id = resource.Body('user_id')
    request_id = resource.Body('request_id')


class AgentResourceCapacity(resource.Resource):
    resource_key = 'agent_resource_capacity'
    resources_key = 'agent_resource_capacities'
    base_path = '/agent-resource-capacities'
    allow_list = True
    _query_mapping = _filters(
        'id kind physnet host agent_type resource_class capacity used free '
        'largest_free hosts reserved by_host'
    )

    kind = resource.Body('kind')
    physnet = resource.Body('physnet')
    host = resource.Body('host')
    agent_type = resource.Body('agent_type')
    resource_class = resource.Body('resource_class')
    vnic_types = resource.Body('vnic_types')
    capacity = resource.Body('capacity')
    used = resource.Body('used')
    free = resource.Body('free')
    largest_free = resource.Body('largest_free')
    hosts = resource.Body('hosts')
    reserved = resource.Body('reserved')
    closed = resource.Body('closed')
    by_host = resource.Body('by_host')


class AgentResourceFit(resource.Resource):
    resource_key = 'agent_resource_fit'
    resources_key = 'agent_resource_fits'
    base_path = '/agent-resource-fits'
    allow_fetch = True

    project_id = resource.Body('project_id')
    fits = resource.Body('fits')
    requested = resource.Body('requested')
    hosts = resource.Body('hosts')
    reason = resource.Body('reason')


class AgentResourceUsage(resource.Resource):
    resource_key = 'agent_resource_usage'
    resources_key = 'agent_resource_usages'
    base_path = '/agent-resource-usages'
    allow_list = True
    _query_mapping = _filters(
        'id project_id kind physnet resource_class guaranteed ports '
        'quota_limit'
    )

    project_id = resource.Body('project_id')
    kind = resource.Body('kind')
    physnet = resource.Body('physnet')
    resource_class = resource.Body('resource_class')
    guaranteed = resource.Body('guaranteed')
    ports = resource.Body('ports')
    quota_limit = resource.Body('quota_limit')


class AgentResourceAllocation(resource.Resource):
    resource_key = 'agent_resource_allocation'
    resources_key = 'agent_resource_allocations'
    base_path = '/agent-resource-allocations'
    allow_list = True
    allow_fetch = True
    _query_mapping = _filters(
        'id finding consumer_id provider_id provider_name host hypervisor'
    )

    finding = resource.Body('finding')
    consumer_id = resource.Body('consumer_id')
    consumer_type = resource.Body('consumer_type')
    verified = resource.Body('verified')
    server_id = resource.Body('server_id')
    server_name = resource.Body('server_name')
    provider_id = resource.Body('provider_id')
    provider_name = resource.Body('provider_name')
    host = resource.Body('host')
    hypervisor = resource.Body('hypervisor')
    port_ids = resource.Body('port_ids')
    requested = resource.Body('requested')
    allocated = resource.Body('allocated')
    cure = resource.Body('cure')


class AgentResourceAllocationRepair(resource.Resource):
    resource_key = 'agent_resource_allocation_repair'
    resources_key = 'agent_resource_allocation_repairs'
    base_path = '/agent-resource-allocation-repairs'
    allow_create = True

    consumer_id = resource.Body('consumer_id')
    seen = resource.Body('seen')
    named = resource.Body('named')
    wait = resource.Body('wait')
    steps = resource.Body('steps')
    error = resource.Body('error')
