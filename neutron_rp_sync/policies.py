"""Default policy rules."""

from oslo_policy import policy

GET_SYNC = 'get_agent_resource_sync'
# Neutron checks a member action under its bare name.
RESYNC = 'resync'
PLAN = 'plan'
GET_PROVIDER = 'get_agent_resource_provider'
UPDATE_PROVIDER = 'update_agent_resource_provider'
DELETE_PROVIDER = 'delete_agent_resource_provider'
GET_STATUS = 'get_agent_resource_status_report'
GET_METRIC = 'get_agent_resource_metric'
GET_EVENT = 'get_agent_resource_event'
GET_CAPACITY = 'get_agent_resource_capacity'
GET_FIT = 'get_agent_resource_fit'
GET_ALLOCATION = 'get_agent_resource_allocation'
GET_REPAIR = 'get_agent_resource_allocation_repair'
CREATE_REPAIR = 'create_agent_resource_allocation_repair'


def _admin_only(
    name: str, description: str, method: str, *paths: str
) -> policy.DocumentedRuleDefault:
    return policy.DocumentedRuleDefault(
        name=name,
        check_str='rule:admin_only',
        description=description,
        operations=[{'method': method, 'path': path} for path in paths],
        scope_types=['project'],
    )


def list_rules() -> list[policy.DocumentedRuleDefault]:
    syncs, providers = '/agent-resource-syncs', '/agent-resource-providers'
    return [
        _admin_only(
            GET_SYNC,
            'List or show the sync state of agents',
            'GET',
            syncs,
            syncs + '/{id}',
        ),
        _admin_only(
            RESYNC,
            f'Force the sync of an agent; needs {GET_SYNC} too',
            'PUT',
            syncs + '/{id}/resync',
        ),
        _admin_only(
            PLAN,
            f'Show what a resync would write; needs {GET_SYNC} too',
            'GET',
            syncs + '/{id}/plan',
        ),
        _admin_only(
            GET_PROVIDER,
            'List or show the resource providers of agents',
            'GET',
            providers,
            providers + '/{id}',
        ),
        _admin_only(
            UPDATE_PROVIDER,
            f'Disable or enable a provider; needs {GET_PROVIDER} too',
            'PUT',
            providers + '/{id}',
        ),
        _admin_only(
            DELETE_PROVIDER,
            f'Delete an orphaned provider; needs {GET_PROVIDER} too',
            'DELETE',
            providers + '/{id}',
        ),
        # "sync list --check" reads it, and must go on working for its users.
        policy.DocumentedRuleDefault(
            name=GET_STATUS,
            check_str=f'rule:{GET_SYNC}',
            description='Show the health of the whole cloud',
            operations=[
                {'method': 'GET', 'path': '/agent-resource-status-reports'},
                {
                    'method': 'GET',
                    'path': '/agent-resource-status-reports/{id}',
                },
            ],
            scope_types=['project'],
        ),
        _admin_only(
            GET_METRIC, 'List the metrics', 'GET', '/agent-resource-metrics'
        ),
        _admin_only(
            GET_EVENT, 'List the history', 'GET', '/agent-resource-events'
        ),
        _admin_only(
            GET_CAPACITY,
            'Sum up the capacity in Placement',
            'GET',
            '/agent-resource-capacities',
        ),
        _admin_only(
            GET_FIT,
            'Show the hosts on which a port fits',
            'GET',
            '/agent-resource-fits/{port_id}',
        ),
        _admin_only(
            GET_ALLOCATION,
            'List or show the allocations that differ from their ports',
            'GET',
            '/agent-resource-allocations',
            '/agent-resource-allocations/{id}',
        ),
        _admin_only(
            GET_REPAIR,
            'See the result of a repair',
            'POST',
            '/agent-resource-allocation-repairs',
        ),
        _admin_only(
            CREATE_REPAIR,
            f'Repair an allocation, or make a dry run; needs {GET_REPAIR} too',
            'POST',
            '/agent-resource-allocation-repairs',
        ),
    ]


def list_enforced_rules() -> list[policy.RuleDefault]:
    """Add a rule for each method that does not exist.

    Without one Neutron applies its default rule, which looks for an owner.
    Our resources have none, so a member would get a 500.
    """
    rules = list_rules()
    names = [rule.name for rule in rules]
    absent = [
        f'{verb}_{name.removeprefix("get_")}'
        for name in names
        if name.startswith('get_')
        for verb in ('create', 'update', 'delete')
    ]
    guards = [
        policy.RuleDefault(name, 'rule:admin_only')
        for name in absent
        if name not in names
    ]
    return [*rules, *guards]
