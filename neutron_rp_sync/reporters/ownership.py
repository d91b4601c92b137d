"""Decide which reporter (agent or OVN chassis) owns a provider.

Two agents of one type may share a hypervisor, and so report the same provider.
The owner is the agent whose report decides the provider's traits and
inventories.
"""

import enum
from collections.abc import Iterable

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.reporter import Reporter


class Stake(enum.IntEnum):
    """How strong a reporter's claim to a provider is, weakest first."""

    NONE = 0
    # The report names the provider, but gives it no capacity.
    NAMES = 1
    # The reporter gave the provider capacity, and has since reported the same
    # device under another hypervisor.
    MOVES = 2
    # The report is invalid for this provider, and no sync has recorded
    # capacity there. The in-tree plugin may have written some.
    MAY_OFFER = 3
    # The report gives the provider capacity, or did so until it became invalid
    # or stopped coming.
    OFFERS = 4


def find_stake(reporter: Reporter, key: ProviderKey) -> Stake:
    if reporter.capacity_at(key):
        return Stake.OFFERS
    if reporter.freezes(key):
        has_record = key in reporter.last_offered
        return Stake.OFFERS if has_record else Stake.MAY_OFFER
    if reporter.is_moving(key):
        return Stake.MOVES
    return Stake.NAMES if reporter.names_provider(key) else Stake.NONE


def find_owner(key: ProviderKey, peers: Iterable[Reporter]) -> Reporter | None:
    """Return the reporter that owns a provider, or None if none claims it.

    The highest stake wins. On a tie, prefer a reporter that still sends a
    report, then one that is not closed (dead or disabled), then the one that
    started last.

    :param peers: the reporters of the provider's driver and hypervisor.
    """
    staked = [(s, each) for each in peers if (s := find_stake(each, key))]
    if len(staked) > 1:
        staked.sort(key=lambda s: (s[0], bool(s[1].raw), s[1].start_order))
    return staked[-1][1] if staked else None
