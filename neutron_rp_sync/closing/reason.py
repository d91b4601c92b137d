"""Decide whether a provider is closed (takes no new port), and why."""

from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.reporters.reporter import Reporter


def find_closed_reason(
    naming: ProviderNaming, owner: Reporter | None, is_disabled: bool
) -> str | None:
    """Return the provider's ``ClosedReason``, or None if it is open.

    :param is_disabled: whether an operator has disabled the provider itself.
    """
    if is_disabled:
        return ClosedReason.DISABLED
    if owner and owner.raw:
        return owner.closed
    if naming.is_loaded:
        return ClosedReason.ORPHANED
    return ClosedReason.DRIVER_REMOVED
