"""Where a sync looks, and when it may stop looking there."""

from collections.abc import Iterable, Mapping

from neutron_rp_sync.model.cache import Branch, Memory
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.sync.observe import Survey


def hypervisors(report: Report, known: Iterable[str]) -> list[str]:
    """List the hypervisors to look under, those with capacity first."""
    return sorted(report.required) + sorted(set(known) - report.required)


def forget_providers(branch: Branch, report: Report, survey: Survey) -> None:
    """Drop the records of what is gone, or has become a peer's."""
    kept = {
        provider.uuid
        for position, provider in survey.present.items()
        if provider.uuid in survey.decided or report.holds(position)
    }
    for uuid in branch.records.keys() - kept:
        del branch.records[uuid]


def forget_hypervisors(
    memory: Memory, report: Report, surveys: Mapping[str, Survey], failed: bool
) -> None:
    """Drop those under which nothing of this agent's is left to withdraw."""
    for hypervisor in surveys.keys() - report.required:
        records = memory[hypervisor].records.values()
        unfinished = failed or any(record.in_use for record in records)
        # Were a suspected one dropped, each audit would find it anew.
        keep = unfinished or hypervisor in report.suspected
        if not (keep and surveys[hypervisor].present):
            del memory[hypervisor]
