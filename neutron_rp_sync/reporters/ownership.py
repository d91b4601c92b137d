"""Which reporter owns a provider.

Two agents of one type may share a hypervisor, and so name the same provider.
The owner is the one whose report decides what that provider holds.
"""

import enum
from collections.abc import Iterable

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.reporter import Reporter


class Stake(enum.IntEnum):
    """What a reporter has to do with a provider, from least to most."""

    NONE = 0
    # It names the provider, and gives it no capacity.
    NAMES = 1
    # It gave the provider capacity, and now reports that device under another
    # hypervisor.
    MOVES = 2
    # Its report is at fault there, and it has no record of the provider. The
    # in-tree plugin may have written capacity for it.
    MAY_OFFER = 3
    # It reports capacity there, or did until its report went wrong.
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
    """Return the reporter that owns a provider, or None for an orphan.

    The highest stake wins. Among equals, one that still sends a report beats
    one that does not, an open one beats a closed one, and then the last to
    start wins.

    :param peers: the reporters of the provider's driver and hypervisor.
    """
    staked = [(s, each) for each in peers if (s := find_stake(each, key))]
    if len(staked) > 1:
        staked.sort(key=lambda s: (s[0], bool(s[1].raw), s[1].start_order))
    return staked[-1][1] if staked else None
