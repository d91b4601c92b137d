"""The right to work on one agent, held while an attempt runs."""

import threading
import time
from collections.abc import Set

from oslo_log import log

from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.reporters.sync_state import Attempt

LOG = log.getLogger(__name__)


class Lease:
    """A thread renews the lease, since one slow request may outlast it."""

    def __init__(
        self,
        claim: queue_store.Claim,
        seconds: int,
        since: float,
        hypervisors: Set[str],
    ) -> None:
        """Take over a claim.

        :param since: the monotonic time just before the claim.
        :param hypervisors: the names that the reporter's row already has. Any
            other is stored before the first write under it.
        """
        state = claim.row.sync
        self.claim = claim
        self.attempt = Attempt(
            state.requested_revision,
            not state.requested,
            bool(state.recheck_all),
        )
        self._stored_hypervisors = hypervisors
        self._seconds = seconds
        self._renew_at = since + seconds / 2
        self._released = threading.Event()

    def __enter__(self) -> 'Lease':
        threading.Thread(target=self._keep, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._released.set()

    def renew_to_write(self, hypervisors: Set[str]) -> None:
        """Ask the database whether the lease is still ours, and extend it."""
        asked_at = time.monotonic()
        known = hypervisors <= self._stored_hypervisors
        if known and not self.attempt.verify_only:
            queue_store.renew(self.claim, self._seconds)
        else:
            self.attempt = queue_store.announce_writes(
                self.claim, self.attempt, hypervisors, self._seconds
            )
        self._renew_at = asked_at + self._seconds / 2

    def check(self) -> None:
        """Renew the lease once half of it has passed, or raise LeaseLost."""
        if (asked_at := time.monotonic()) >= self._renew_at:
            queue_store.renew(self.claim, self._seconds)
            self._renew_at = asked_at + self._seconds / 2

    def _keep(self) -> None:
        pause = 0.0
        while not self._released.wait(
            max(self._renew_at - time.monotonic(), pause)
        ):
            try:
                self.check()
            except queue_store.LeaseLost:
                return  # The attempt finds out before its next write.
            except Exception as error:
                LOG.warning('Cannot renew a lease; trying again: %r', error)
                pause = self._seconds / 10
