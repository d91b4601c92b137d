"""/agent-resource-allocation-repairs: a repair, or its dry run."""

import dataclasses
from typing import Any

from neutron_rp_sync.allocations.repair_plan import RepairStep
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.api.agent_resource_allocation import describe
from neutron_rp_sync.api.definitions import (
    agent_resource_allocation as definition,
)
from neutron_rp_sync.api.resource import Item, Resource
from neutron_rp_sync.codes import RepairResult, SettleCause
from neutron_rp_sync.queue.settle_request import SettleRequest

_OF_THE_FINDING = (
    'finding',
    'provider_id',
    'provider_name',
    'host',
    'requested',
)


@dataclasses.dataclass(frozen=True)
class Repairs(Resource):
    name = definition.REPAIR
    collection = definition.REPAIRS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    settler: Settler

    def create(self, context: Any, body: Item) -> Item:
        consumer, named = body['consumer_id'], body['named']
        request = SettleRequest(
            SettleCause.MANUAL,
            user_id=context.user_id,
            request_id=context.global_id,
        )
        outcome = self.settler.repair(consumer, named, body['seen'], request)
        seen = None if body['seen'] else outcome.fingerprint
        return {
            'consumer_id': consumer,
            'named': named,
            'seen': seen,
            'wait': 0 if seen else None,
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
