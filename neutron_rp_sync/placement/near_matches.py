"""Find the hypervisor that a misspelt name probably meant, for a message."""

import collections
import math
import threading
import time

from neutron_rp_sync.model import problems
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.text import short_name

_MAX_AGE = 60


class NearMatches:
    """Shares one listing, so that a misnamed fleet costs one a minute."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._lock = threading.Lock()
        self._read_at = -math.inf
        self._roots: dict[str, list[str]] = {}

    def of(self, name: str, fresh: bool) -> list[str]:
        oldest = time.monotonic() - (0 if fresh else _MAX_AGE)
        with self._lock:
            if self._read_at < oldest:
                self._read()
            near = self._roots.get(short_name(name), [])
        return sorted(set(near) - {name})

    def _read(self) -> None:
        self._read_at = time.monotonic()
        roots = collections.defaultdict(list)
        try:
            for provider in self._placement.all_providers():
                if provider.parent is None:
                    roots[short_name(provider.name)].append(provider.name)
        except problems.SyncError:
            return  # The error that is being explained matters more.
        self._roots = roots
