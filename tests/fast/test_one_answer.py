"""The sync, the API and admission agree on a provider's owner and state."""

import random
import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import liveness
from tests.harness.cloud import BR_A, EGRESS, PROVIDERS

pytestmark = pytest.mark.stepped

HOSTS = ('cmp1', 'other', 'third')
TYPO = 'fast'


def heartbeat(host, amount):
    """Each agent reports br-a under cmp1. With None it has dropped it."""
    bridges = {'br-a': 1} if amount is not None else {}
    state = {**agents.ovs('cmp1', bridges), 'host': host}
    options = state['configurations']
    options['bridge_mappings'] = {'physnet0': 'br-a'}
    if bridges:
        options['resource_provider_bandwidths']['br-a']['egress'] = amount
    return agents.restarted(state)


def show(cloud):
    path = f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}'
    return cloud.neutron.call('GET', path)['agent_resource_provider']


def is_admitted(cloud, tenant, port, policy):
    reply = cloud.neutron.request(
        'PUT', f'/v2.0/ports/{port}', json={'port': {'qos_policy_id': policy}}
    )
    if reply.ok:
        tenant.update(port, qos_policy_id=None)
    cloud.settle()
    return reply.ok


def test_a_live_agent_with_a_typo_beats_a_dead_one(cloud):
    cloud.add_hypervisor('cmp1')
    dead, live = heartbeat('other', 100), heartbeat('cmp1', 100)
    for state in (dead, live):
        cloud.report(state)
    liveness.kill(cloud, dead)
    liveness.run_pass(cloud)
    assert cloud.report(heartbeat('cmp1', TYPO))['state'] == 'failed'
    cloud.audit()
    shown = show(cloud)
    assert (shown['host'], shown['closed_reason']) == ('cmp1', None)
    assert BR_A in cloud.list_open()


@pytest.mark.parametrize(
    ('seed', 'steps'),
    [(0, 16), *(pytest.param(n, 40, marks=pytest.mark.long) for n in (1, 2))],
)
def test_whatever_the_agents_do(cloud, tenant, seed, steps):
    rng = random.Random(seed)
    cloud.add_hypervisor('cmp1')
    # So that the brake "no agent is alive" never holds.
    bystander = agents.ovs('far', {})
    states = {'cmp1': heartbeat('cmp1', 100)}
    amounts, dead = {'cmp1': 100}, set()
    for state in (bystander, states['cmp1']):
        cloud.report(state)
    port, policy = tenant.port(), tenant.policy(egress=1)
    tenant.bind(port, str(uuid.uuid4()), 'cmp1')
    reasons = set()

    for _ in range(steps):
        host = rng.choice(HOSTS)
        step = rng.choice(
            ['report'] * 3 + ['die', 'switch', 'drain', 'delete']
        )
        if step == 'report' or host not in states:
            amounts[host] = rng.choice([100, 200, 300, TYPO, None])
            states[host] = heartbeat(host, amounts[host])
            dead.discard(host)
            cloud.heartbeat(states[host])
        elif step == 'die':
            dead.add(host)
            liveness.kill(cloud, states[host])
        elif step == 'switch':
            enabled = cloud.agent(states[host])['admin_state_up']
            liveness.set_enabled(cloud, states[host], not enabled)
        elif step == 'drain':
            shown = show(cloud)
            body = {
                'agent_resource_provider': {'disabled': not shown['disabled']}
            }
            cloud.neutron.call('PUT', f'{PROVIDERS}/{shown["id"]}', json=body)
        elif host != 'cmp1':  # Its agent has bound the port.
            cloud.delete_agent(states.pop(host))
        for state in (bystander, *(states[h] for h in states.keys() - dead)):
            cloud.heartbeat({**state, 'start_flag': False})
        liveness.run_pass(cloud)
        cloud.audit()

        shown, stored = (
            show(cloud),
            cloud.read(BR_A, 'inventories').get(EGRESS),
        )
        reasons.add(shown['closed_reason'])
        # The sync has written what the API's owner reports, closed or open.
        assert (BR_A in cloud.list_open()) == (not shown['closed'])
        amount = amounts.get(shown['host'])
        if isinstance(amount, int):
            assert stored['total'] == amount
        # Each agent's own dry run names the same reason.
        for state in states.values():
            for provider in cloud.plan(state)['providers']:
                if provider['name'] == BR_A:
                    assert provider['closed_reason'] == shown['closed_reason']
        if shown['host']:
            expected = isinstance(amount, int) and not shown['closed']
            assert is_admitted(cloud, tenant, port, policy) == expected
    assert len(reasons) > 2
