"""Ask Placement where a port could go, as Nova's scheduler does."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib import parse

import os_traits

from neutron_rp_sync.capacity.fit import RequestGroup
from neutron_rp_sync.model.providers import Usage
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.refusals import UnknownTrait
from neutron_rp_sync.placement.transport import Request


class CandidateUsage(NamedTuple):
    """What a candidate would take of one class on one provider."""

    resource_class: str
    provider: str
    root: str
    amount: int
    usage: Usage


def find(
    placement: Placement, groups: Sequence[RequestGroup]
) -> list[list[CandidateUsage]]:
    suffixes = [f'_port{number}' for number in range(len(groups))]
    query = {
        'group_policy': 'none',
        'same_subtree': ','.join(suffixes),
        'root_required': f'!{os_traits.COMPUTE_STATUS_DISABLED}',
    }
    for suffix, group in zip(suffixes, groups, strict=True):
        amounts = (f'{k}:{v}' for k, v in group.amounts.items())
        query[f'resources{suffix}'] = ','.join(amounts)
        query[f'required{suffix}'] = ','.join(sorted(group.traits))
    path = f'/allocation_candidates?{parse.urlencode(query)}'
    try:
        reply = placement.transport.fetch(
            Request('find hosts for a port', 'GET', path),
            'allocation_requests',
        )
    except UnknownTrait:
        return []  # The trait is undefined, so no provider can have it.

    def describe(uuid: str, name: str, amount: int) -> CandidateUsage:
        summary = reply['provider_summaries'][uuid]
        found = summary['resources'][name]
        usage = Usage(found['capacity'], found['used'])
        return CandidateUsage(
            name, uuid, summary['root_provider_uuid'], amount, usage
        )

    return [
        sorted(
            describe(uuid, name, amount)
            for uuid, taken in candidate['allocations'].items()
            for name, amount in taken['resources'].items()
        )
        for candidate in reply['allocation_requests']
    ]
