"""Providers, plans and times, as the API shows them."""

import contextlib
import datetime
from collections.abc import Iterator
from typing import Any

from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Observed, owns_class
from neutron_rp_sync.providers.directory import Directory
from neutron_rp_sync.reporters.ownership import Stake, find_stake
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


def show_place(view: ProviderView) -> dict[str, Any]:
    """Show a provider's place in the tree, and whether it takes new ports."""
    return {
        'id': view.uuid,
        'name': view.name,
        'parent_id': view.provider.parent,
        'hypervisor': view.key.hypervisor,
        'device': view.key.device,
        'physnet': view.physnet,
        'disabled': view.is_disabled,
        'disabled_reason': view.disabled_reason,
        'closed': bool(view.closed),
        'closed_reason': view.closed and str(view.closed),
    }


def show_plan(
    reporter: Reporter, plan: Plan, directory: Directory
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
        'providers': list(_show_present(reporter, plan, directory)),
        'errors': [error.to_dict() for error in dict.fromkeys(plan.errors)],
        'warnings': [each.to_dict() for each in (*plan.warnings, *in_use)],
    }


def _show_present(
    reporter: Reporter, plan: Plan, directory: Directory
) -> Iterator[dict[str, Any]]:
    read = {step.wanted.uuid: step.before for step in plan.steps}
    views = directory.describe(plan.present, reporter)
    for key in sorted(
        plan.present, key=lambda each: (each.hypervisor, each.device or '')
    ):
        provider = plan.present[key]
        observed = read.get(provider.uuid)
        # Leave out a provider that was deleted since the plan was made.
        with contextlib.suppress(problems.Stale):
            # The plan has no allocations for a provider that it skipped or
            # that has no bandwidth or packet rate, so read those here.
            if not (observed and any(map(owns_class, observed.inventories))):
                observed = directory.placement.read_whole(provider)
            yield {
                **show_place(views[key]),
                'reported': find_stake(reporter, key) is not Stake.NONE,
                **show_contents(observed),
            }
