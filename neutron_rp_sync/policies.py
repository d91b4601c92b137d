"""Default policy rules."""

from oslo_policy import policy

_ADMIN_OR_READER = (
    'rule:admin_only or (role:reader and project_id:%(project_id)s)'
)


def _rule(
    name: str, description: str, *routes: str, check: str = 'rule:admin_only'
) -> policy.DocumentedRuleDefault:
    """Return a documented rule.

    :param routes: each is 'METHOD path', where the path omits the prefix
        ``/agent-resource-``.
    """
    return policy.DocumentedRuleDefault(
        name=name,
        check_str=check,
        description=description,
        operations=[
            {'method': method, 'path': f'/agent-resource-{path}'}
            for method, path in map(str.split, routes)
        ],
        scope_types=['project'],
    )


def list_rules() -> list[policy.DocumentedRuleDefault]:
    sync, provider = 'get_agent_resource_sync', 'get_agent_resource_provider'
    repair = 'get_agent_resource_allocation_repair'
    return [
        _rule(sync, "Read agents' syncs", 'GET syncs', 'GET syncs/{id}'),
        # Neutron names a member action's rule after the action alone.
        _rule('resync', f'Resync; needs {sync} too', 'PUT syncs/{id}/resync'),
        _rule('plan', f'Preview; needs {sync} too', 'GET syncs/{id}/plan'),
        _rule(
            provider, 'Read providers', 'GET providers', 'GET providers/{id}'
        ),
        _rule(
            'update_agent_resource_provider',
            f'Disable or enable a provider; needs {provider} too',
            'PUT providers/{id}',
        ),
        _rule(
            'delete_agent_resource_provider',
            f'Delete an orphaned provider; needs {provider} too',
            'DELETE providers/{id}',
        ),
        _rule(
            'force_prune',
            f'Delete an orphan without asking Nova; needs {provider} too',
            'PUT providers/{id}/force_prune',
        ),
        _rule(
            'get_agent_resource_status_report',
            'Show the health of the whole cloud',
            'GET status-reports',
            'GET status-reports/{id}',
            check=f'rule:{sync}',  # "sync list --check" reads both.
        ),
        _rule('get_agent_resource_metric', 'List the metrics', 'GET metrics'),
        _rule('get_agent_resource_event', 'List the history', 'GET events'),
        _rule('get_agent_resource_capacity', 'Sum capacity', 'GET capacities'),
        _rule(
            'get_agent_resource_usage',
            "Sum up a project's guarantees",
            'GET usages',
            check=_ADMIN_OR_READER,
        ),
        _rule(
            'get_agent_resource_fit',
            'Say whether a port fits on any host',
            'GET fits/{port_id}',
            check=_ADMIN_OR_READER,
        ),
        _rule(
            'get_agent_resource_fit:hosts',
            "See the cloud's hosts, physnets and amounts in a fit",
            'GET fits/{port_id}',
        ),
        _rule(
            'get_agent_resource_allocation',
            'Read the allocations that differ from their ports',
            'GET allocations',
            'GET allocations/{id}',
        ),
        _rule(repair, 'See the result of a repair', 'POST allocation-repairs'),
        _rule(
            'create_agent_resource_allocation_repair',
            f'Repair an allocation, or make a dry run; needs {repair} too',
            'POST allocation-repairs',
        ),
    ]


def list_enforced_rules() -> list[policy.RuleDefault]:
    """Return ``list_rules`` plus an admin rule for each unsupported method.

    Without such a rule Neutron applies its default rule, which looks up the
    resource's owner. Most of our resources have none, so a member would get a
    500.
    """
    rules = list_rules()
    names = [rule.name for rule in rules]
    absent = [
        f'{verb}_{name.removeprefix("get_")}'
        for name in names
        if name.startswith('get_') and ':' not in name
        for verb in ('create', 'update', 'delete')
    ]
    guards = [
        policy.RuleDefault(name, 'rule:admin_only')
        for name in absent
        if name not in names
    ]
    return [*rules, *guards]
