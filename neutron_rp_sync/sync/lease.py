"""The right to work on one agent, held while an attempt runs."""

import threading
import time
from types import TracebackType

from oslo_log import log

from neutron_rp_sync.db import queue

LOG = log.getLogger(__name__)


class Lease:
    """Renews itself in the background: one request may outlast it."""

    def __init__(self, claim: queue.Claim, seconds: int, since: float) -> None:
        """:param since: the monotonic time just before the claim."""
        self._claim = claim
        self._seconds = seconds
        self._renew_at = since + seconds / 2
        self._released = threading.Event()

    def __enter__(self) -> 'Lease':
        threading.Thread(target=self._keep, daemon=True).start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._released.set()

    def renew(self, writing_under: str | None = None) -> None:
        """Ask the database whether the lease is still ours, and extend it."""
        asked_at = time.monotonic()
        if writing_under is None:
            queue.renew(self._claim, self._seconds)
        else:
            queue.renew_to_write(self._claim, self._seconds, writing_under)
        self._renew_at = asked_at + self._seconds / 2

    def check(self) -> None:
        """Raise unless at least half of the lease is certain to be left."""
        if time.monotonic() >= self._renew_at:
            self.renew()

    def _keep(self) -> None:
        while not self._released.wait(self._renew_at - time.monotonic()):
            try:
                self.check()
            except Exception as error:
                # The attempt finds out for itself before its next write.
                LOG.debug('A lease was not renewed: %r', error)
                return
