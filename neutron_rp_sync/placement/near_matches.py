"""Find the hypervisor that a misspelt name probably meant, for a message.

That takes a listing of all Placement. It is only a hint, so listings are
shared and rationed, and nobody waits long for one.
"""

import collections
import contextlib
import threading
import time

from neutron_rp_sync.model import problems
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.snapshot import Snapshot
from neutron_rp_sync.text import short_name

_MINUTE = 60
_FRESH_LISTINGS_A_MINUTE = 3
_LONGEST_WAIT = 2


class NearMatches:
    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._lock = threading.Lock()
        self._listing = threading.Thread()
        # When each listing of the last minute began.
        self._started: list[float] = []
        self._roots: dict[str, list[str]] = {}

    def find(self, name: str, fresh: bool) -> list[str]:
        """:param fresh: an operator may just have added the hypervisor."""
        with self._lock:
            now = time.monotonic()
            self._started = [t for t in self._started if now - t < _MINUTE]
            ration = _FRESH_LISTINGS_A_MINUTE if fresh else 1
            if len(self._started) < ration and not self._listing.is_alive():
                self._started.append(now)
                self._listing = threading.Thread(
                    target=self._list, daemon=True
                )
                self._listing.start()
            listing = self._listing
            wait = max(self._started, default=0) + _LONGEST_WAIT - now
        listing.join(max(wait, 0))
        return sorted(set(self._roots.get(short_name(name), ())) - {name})

    def _list(self) -> None:
        # The error that is being explained matters more.
        with contextlib.suppress(problems.SyncError):
            roots = collections.defaultdict(list)
            snapshot = Snapshot.of_cloud(self._placement)
            for provider in snapshot.providers.values():
                if provider.parent is None:
                    roots[short_name(provider.name)].append(provider.name)
            self._roots = roots
