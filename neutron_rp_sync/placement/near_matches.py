"""Suggest the hypervisor that a misspelt name meant, for an error message.

This needs a listing of every provider in Placement. The result is only a hint,
so threads share one rate-limited listing. While one thread fetches it, the
others wait at most ``_LONGEST_WAIT`` seconds and then use the old one.
"""

import contextlib
import threading
import time

from neutron_rp_sync.model import problems
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.text import short_name

_FRESH_LISTINGS_A_MINUTE = 3
_LONGEST_LISTING = 15
_LONGEST_WAIT = 2


class NearMatches:
    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._lock = threading.Lock()
        # When each listing of the last minute began.
        self._started: list[float] = []
        self._roots: list[str] = []

    def find(self, name: str, fresh: bool) -> list[str]:
        """List the root providers whose names are other spellings of a name.

        :param fresh: allow more frequent listings, because an operator may
            just have added the hypervisor.
        """
        age = time.monotonic() - max(self._started, default=0)
        if self._lock.acquire(timeout=max(_LONGEST_WAIT - age, 0)):
            try:
                self._list(_FRESH_LISTINGS_A_MINUTE if fresh else 1)
            finally:
                self._lock.release()
        short = short_name(name)
        return [n for n in self._roots if n != name and short_name(n) == short]

    def _list(self, ration: int) -> None:
        now = time.monotonic()
        self._started = [t for t in self._started if now - t < 60]
        if len(self._started) < ration:
            self._started.append(now)
            # Do without the hint. A failure here must not replace the
            # ``hypervisor_not_found`` error that the hint is for.
            with contextlib.suppress(problems.SyncError):
                found = self._placement.within(
                    _LONGEST_LISTING
                ).all_providers()
                self._roots = sorted(p.name for p in found if not p.parent)
