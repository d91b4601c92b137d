"""Findings and repairs through the REST API, and faults to find."""

import json

from tests.harness.cloud import EVENTS

FINDINGS = '/v2.0/agent-resource-allocations'
REPAIRS = '/v2.0/agent-resource-allocation-repairs'


def findings(cloud, **query):
    reply = cloud.neutron.call('GET', FINDINGS, params=query)
    return reply['agent_resource_allocations']


def brief(cloud, **query):
    """Give each finding as its name, consumer, request and allocation."""
    return sorted(
        (
            (f['finding'], f['consumer_id'], f['requested'], f['allocated'])
            for f in findings(cloud, **query)
        ),
        key=repr,
    )


def look(cloud, consumer, **fields):
    key = 'agent_resource_allocation_repair'
    body = {key: {'consumer_id': consumer, **fields}}
    return cloud.neutron.call('POST', REPAIRS, json=body)[key]


def look_again(cloud, first):
    return look(
        cloud, first['consumer_id'], seen=first['seen'], named=first['named']
    )


def repair(cloud, consumer, **fields):
    first = look(cloud, consumer, **fields)
    return look_again(cloud, first) if first['seen'] else first


def history(cloud, consumer, action='repair'):
    reply = cloud.neutron.call('GET', EVENTS, params={'action': action})
    events = reply['agent_resource_events']
    return [event for event in events if consumer in event['message']]


def results(outcome):
    return [step['result'] for step in outcome['steps']]


def reason(outcome):
    """Give the reason why the one finding of a consumer was left."""
    (step,) = outcome['steps']
    assert step['result'] == 'left'
    assert step['after'] == step['before']
    return step['reason']


def read(cloud, consumer):
    return cloud.placement.call('GET', f'/allocations/{consumer}')


def resources(cloud, consumer):
    held = read(cloud, consumer)['allocations']
    return {provider: each['resources'] for provider, each in held.items()}


def edit(cloud, consumer, provider, amounts, project='project'):
    """Set what a consumer holds on a provider, behind everybody's back."""
    body = read(cloud, consumer)
    held = {**resources(cloud, consumer)}
    held[cloud.provider(provider)['uuid']] = amounts
    cloud.placement.call(
        'PUT',
        f'/allocations/{consumer}',
        json={
            'allocations': {k: {'resources': v} for k, v in held.items() if v},
            'consumer_generation': body.get('consumer_generation'),
            'project_id': body.get('project_id', project),
            'user_id': body.get('user_id', 'user'),
        },
    )


def audited(cloud):
    """Read what the last audit stored."""
    (row,) = cloud.sql(
        "SELECT value FROM rp_sync_status WHERE name = 'allocations'"
    )
    return json.loads(row.value)


def waiting(cloud):
    """List the servers that have a row in the queue."""
    return [row.id for row in cloud.sql('SELECT id FROM rp_sync_servers')]
