"""Providers, plans and times, as the API shows them."""

import contextlib
import datetime
from collections.abc import Iterator
from typing import Any

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Observed, owns_class
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sync.plan import Plan


def show_time(time: datetime.datetime) -> str:
    return time.isoformat(timespec='seconds') + 'Z'


def show_contents(observed: Observed) -> dict[str, Any]:
    return {
        'resources': {
            name: {
                'total': inventory.total,
                'capacity': inventory.capacity,
                'used': observed.used(name),
            }
            for name, inventory in sorted(observed.inventories.items())
        },
        'traits': sorted(observed.traits),
        'consumers': [
            {'id': consumer, 'resources': dict(amounts)}
            for consumer, amounts in sorted(observed.allocations.items())
        ],
    }


def show_disabled(found: disabled.DisabledProvider | None) -> dict[str, Any]:
    return {'disabled': bool(found), 'disabled_reason': found and found.reason}


def show_closed(reason: str | None) -> dict[str, Any]:
    return {'closed': bool(reason), 'closed_reason': reason and str(reason)}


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
                'provider_id': write.uuid,
                'provider_name': write.name,
                'hypervisor': write.key.hypervisor,
                'device': write.key.device,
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
    all_disabled = disabled.list_all() if plan.disabled else {}
    for key in sorted(
        plan.present, key=lambda each: (each.hypervisor, each.device or '')
    ):
        provider = plan.present[key]
        observed = read.get(provider.uuid)
        # Leave out one that has been deleted since.
        with contextlib.suppress(problems.Stale):
            # A sync reads no allocations where it has no class of its own.
            if not (observed and any(map(owns_class, observed.inventories))):
                observed = placement.read_whole(provider)
            offer = offers.get(key)
            yield {
                'id': provider.uuid,
                'name': provider.name,
                'parent_id': provider.parent,
                'hypervisor': key.hypervisor,
                'device': key.device,
                'physnet': offer.physnet if offer else None,
                'reported': reporter.reports(key),
                **show_disabled(all_disabled.get(provider.uuid)),
                **show_closed(
                    ClosedReason.DISABLED
                    if provider.uuid in plan.disabled
                    else reporter.closed
                ),
                **show_contents(observed),
            }
