"""Add the fields that a server of release 1.0 does not send.

These are that release's rules. Later servers give their own answers, and the
commands read nothing else.
"""

import datetime

import iso8601

from neutron_rp_sync.codes import State
from neutron_rp_sync.osc.client import PROVIDERS, SYNCS, Client, Resource
from neutron_rp_sync.text import some_of

_STUCK_AFTER = datetime.timedelta(minutes=10)


def sync(found: Resource) -> Resource:
    if 'failed' in found:
        return found
    state, since = found['state'], found['requested_at']
    now = datetime.datetime.now(datetime.timezone.utc)
    return {
        **found,
        'failed': state == State.FAILED or found['resources_synced'] is False,
        'stuck': state in (State.PENDING, State.SYNCING)
        and since is not None
        and now - iso8601.parse_date(since) > _STUCK_AFTER,
    }


def prunable(client: Client, provider: Resource) -> Resource:
    if 'prune' in provider:
        return provider
    refusal, children = None, []
    if not provider['orphaned']:
        refusal = (
            f'the agent {provider["agent_id"]} on {provider["host"]} '
            'reports it'
        )
    elif consumers := [each['id'] for each in provider['consumers']]:
        refusal = f'it is allocated to {some_of(consumers)}'
    elif provider['device'] is None:
        children = client.list(
            PROVIDERS,
            hypervisor=provider['hypervisor'],
            parent_id=provider['id'],
            fields=['id', 'name'],
        )
    alive = client.list(SYNCS, host=provider['hypervisor'], alive=True)
    return {
        **provider,
        'prune': {
            'refusal': refusal,
            'children': children,
            'host_alive': bool(alive),
        },
    }
