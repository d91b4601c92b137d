"""Providers, plans and times, as the API shows them."""

import contextlib
import datetime
from collections.abc import Iterator, Mapping
from typing import Any

from neutron_rp_sync.db import disabled
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.plan import Plan
from neutron_rp_sync.model.providers import Inventories, Observed, owns_class
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.placement.client import Placement


def show_time(time: datetime.datetime) -> str:
    return time.isoformat(timespec='seconds') + 'Z'


def show_resources(
    inventories: Inventories, usages: Mapping[str, int]
) -> dict[str, dict[str, int]]:
    return {
        name: {
            'total': inventory.total,
            'capacity': inventory.capacity,
            'used': usages.get(name, 0),
        }
        for name, inventory in sorted(inventories.items())
    }


def show_contents(observed: Observed) -> dict[str, Any]:
    return {
        'resources': show_resources(observed.inventories, observed.usages()),
        'traits': sorted(observed.traits),
        'consumers': [
            {'id': consumer, 'resources': dict(amounts)}
            for consumer, amounts in sorted(observed.allocations.items())
        ],
    }


def show_drain(drain: disabled.Drain | None) -> dict[str, Any]:
    return {
        'disabled': drain is not None,
        'disabled_reason': drain.reason if drain else None,
    }


def show_plan(
    reporter: Reporter, plan: Plan, placement: Placement
) -> dict[str, Any]:
    in_use = [
        step.warning
        for step in plan.steps
        if step.warning and step.wanted.uuid not in plan.disabled
    ]
    return {
        'changes': [
            {
                'action': write.action.value,
                'provider_id': write.wanted.uuid,
                'provider_name': write.wanted.name,
                'hypervisor': write.wanted.position.hypervisor,
                'device': write.wanted.position.device,
                'before': write.before,
                'after': write.after,
            }
            for write in plan.writes
        ],
        'providers': list(_show_present(reporter, plan, placement)),
        'errors': [error.to_dict() for error in dict.fromkeys(plan.errors)],
        'warnings': [each.to_dict() for each in (*plan.warnings, *in_use)],
    }


def _show_present(
    reporter: Reporter, plan: Plan, placement: Placement
) -> Iterator[dict[str, Any]]:
    read = {step.wanted.uuid: step.before for step in plan.steps}
    offers = reporter.report.offers if reporter.report else {}
    drains = disabled.list_drains() if plan.disabled else {}
    for position in sorted(
        plan.present, key=lambda each: (each.hypervisor, each.device or '')
    ):
        provider = plan.present[position]
        observed = read.get(provider.uuid)
        # Leave out one that has been deleted since.
        with contextlib.suppress(problems.Stale):
            # A sync reads no allocations where it has no class of its own.
            if not (observed and any(map(owns_class, observed.inventories))):
                observed = placement.read_whole(provider)
            offer = offers.get(position)
            yield {
                'id': provider.uuid,
                'name': provider.name,
                'parent_id': provider.parent,
                'hypervisor': position.hypervisor,
                'device': position.device,
                'physnet': offer.physnet if offer else None,
                'reported': reporter.reports(position),
                **show_drain(drains.get(provider.uuid)),
                **show_contents(observed),
            }
