"""/agent-resource-allocation-repairs: the two looks of a repair."""

import dataclasses
from typing import Any

from neutron_lib import exceptions

from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.repair import Repairer
from neutron_rp_sync.allocations.repair_plan import RepairStep
from neutron_rp_sync.api.agent_resource_allocation import describe
from neutron_rp_sync.api.definitions import (
    agent_resource_allocation as definition,
)
from neutron_rp_sync.api.resource import Item, Resource
from neutron_rp_sync.codes import RepairResult
from neutron_rp_sync.db import engine
from neutron_rp_sync.queue.pool import Queue

# Seconds between the looks. The client waits, so that no API worker does.
_WAIT = 10
_OF_THE_FINDING = (
    'finding',
    'provider_id',
    'provider_name',
    'host',
    'requested',
)


class AgentResourceAllocationRepairTooEarly(exceptions.Conflict):
    message = f'The second look must come {_WAIT} seconds after the first.'


@dataclasses.dataclass(frozen=True)
class Repairs(Resource):
    name = definition.REPAIR
    collection = definition.REPAIRS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    finder: Finder
    queue: Queue

    def create(self, context: Any, body: Item) -> Item:
        repairer = Repairer(
            self.finder, self.queue, context.user_id, context.global_id
        )
        consumer, named, seen = body['consumer_id'], body['named'], None
        # On the database's clock: another server may take the second look.
        if body['seen']:
            first_ms, _, fingerprint = body['seen'].partition('.')
            if engine.read_clock() < int(first_ms) + 1000 * _WAIT:
                raise AgentResourceAllocationRepairTooEarly()
            outcome = repairer.repair(consumer, named, fingerprint)
        else:
            outcome = repairer.look(consumer, named)
            if outcome.fingerprint:
                seen = f'{engine.read_clock()}.{outcome.fingerprint}'
        return {
            'consumer_id': consumer,
            'named': named,
            'seen': seen,
            'wait': _WAIT if seen else None,
            'steps': [_show(step, outcome.written) for step in outcome.steps],
            'error': outcome.error,
        }


def _show(step: RepairStep, written: bool) -> Item:
    result = RepairResult.REPAIRED if written else RepairResult.REPAIRABLE
    finding = describe(step.difference)
    return {
        **{field: finding[field] for field in _OF_THE_FINDING},
        'before': step.difference.allocated,
        'after': step.after,
        'result': (RepairResult.LEFT if step.reason else result).value,
        'reason': step.reason,
        'needs_other_cure': step.not_ours,
    }
