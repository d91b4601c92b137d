"""The reconciler's own plan for a manual resync, unapplied."""

from typing import Any

from neutron_rp_sync.api import views
from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.db import agents
from neutron_rp_sync.model import advice, plan, problems
from neutron_rp_sync.model import cache as memory
from neutron_rp_sync.model.providers import Inventories
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.sync import reconcile, scope
from neutron_rp_sync.sync.observe import HypervisorNotFound, Survey


def of(
    reconciler: reconcile.Reconciler, agent: agents.Agent, reported: Report
) -> dict[str, Any]:
    remembered, leads = agents.known_hypervisors(agent.id)
    memory.distrust(remembered)
    surveyor = reconciler.surveyor(agent, Trigger.MANUAL)
    changes: list[dict[str, Any]] = []
    providers: list[dict[str, Any]] = []
    errors, warnings = list(reported.errors), advice.about(reported)
    known = {*remembered, *leads, *reported.suspected}
    for hypervisor in scope.hypervisors(reported, known):
        branch = remembered.get(hypervisor, memory.Branch())
        try:
            survey = surveyor.survey(reported, hypervisor, branch)
        except (HypervisorNotFound, problems.Rejected) as error:
            errors.append(error.problem)
            continue
        errors.extend(survey.errors)
        warnings.extend(step.warning for step in survey.steps if step.warning)
        changes.extend(
            _change(step, change)
            for step in survey.steps
            for change in step.changes
        )
        providers.extend(_live_tree(reconciler, reported, survey))
    return {
        'changes': changes,
        'providers': providers,
        'errors': [error.to_dict() for error in dict.fromkeys(errors)],
        'warnings': [warning.to_dict() for warning in warnings],
    }


def _live_tree(
    reconciler: reconcile.Reconciler, reported: Report, survey: Survey
) -> list[dict[str, Any]]:
    read = {step.wanted.uuid: step.before for step in survey.steps}
    providers = []
    for position in sorted(survey.present, key=lambda p: p.device or ''):
        provider = survey.present[position]
        observed = read.get(provider.uuid)
        # A sync reads no allocations where it has no class of its own.
        if not (observed and any(map(plan.owns_class, observed.inventories))):
            observed = reconciler.placement.observe(provider)
        offer = reported.offers.get(position)
        providers.append(
            {
                'id': provider.uuid,
                'name': provider.name,
                'parent_id': provider.parent,
                'hypervisor': position.hypervisor,
                'device': position.device,
                'physnet': offer.physnet if offer else None,
                'reported': reported.reports(position),
                **views.contents(observed),
            }
        )
    return providers


def _change(step: plan.Step, change: plan.Change) -> dict[str, Any]:
    old = step.before
    before: object
    after: object
    if isinstance(change, plan.SetTraits):
        action = 'set_traits'
        before, after = sorted(old.traits), sorted(change.traits)
    elif isinstance(change, plan.SetInventories):
        action = 'set_inventories'
        before, after = _fields(old.inventories), _fields(change.inventories)
    else:
        action, before = 'create_provider', None
        after = {'name': change.name, 'parent_id': change.parent}
        if isinstance(change, plan.Update):
            action = 'update_provider'
            before = {
                'name': old.provider.name,
                'parent_id': old.provider.parent,
            }
    return {
        'action': action,
        'provider_id': step.wanted.uuid,
        'provider_name': step.wanted.name,
        'hypervisor': step.wanted.position.hypervisor,
        'device': step.wanted.position.device,
        'before': before,
        'after': after,
    }


def _fields(inventories: Inventories) -> dict[str, dict[str, Any]]:
    return {
        name: dict(vars(inventories[name])) for name in sorted(inventories)
    }
