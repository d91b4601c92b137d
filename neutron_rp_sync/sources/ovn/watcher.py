"""Watch OVN's southbound database from Neutron's periodic worker.

A notification is only a hint that says which chassis to read again. So any
number of workers may watch at once, and a lost hint only delays a change until
the next full read.
"""

import functools
import threading
import time
from collections.abc import Collection
from typing import Any

from neutron import worker
from oslo_log import log
from oslo_utils import uuidutils

from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import WatcherResult
from neutron_rp_sync.sources.ovn import southbound
from neutron_rp_sync.sources.ovn.store import Behind, ChassisStore

LOG = log.getLogger(__name__)


# All in seconds.
_CHECK_INTERVAL = 5
_STATUS_INTERVAL = 15
# A full read catches changes that send no notification, such as a restore of
# Neutron's database.
FULL_READ_INTERVAL = 300
_PAUSE_AFTER_ERROR = 1
_PAUSE_WHILE_BEHIND = 0.2
# How long to wait for a server that is behind before switching to another. A
# Raft follower often lags briefly behind the server that another worker reads.
_MAX_FOLLOWER_LAG = 5
# A leader that is behind for this long means that the cluster was restored. A
# deposed leader would have noticed its loss of leadership by then.
_MAX_LEADER_LAG = 300


class Watcher:
    def __init__(
        self, database: southbound.Southbound, store: ChassisStore
    ) -> None:
        self._database = database
        self._store = store
        self._id = uuidutils.generate_uuid()
        self._hints: set[str] = set()
        self._next_check = self._next_full_read = self._next_status = 0.0
        self._behind_since: float | None = None
        self._error: str | None = None

    def step(self) -> float:
        """Do what is due, or wait for a change. Never raises.

        :returns: the seconds to pause before the next step.
        """
        try:
            try:
                return self._follow()
            except southbound.Unavailable as error:
                self._publish(str(error))
        except Exception:
            LOG.exception('Cannot store the OVN chassis; trying again')
            return _CHECK_INTERVAL
        return _PAUSE_AFTER_ERROR

    def _follow(self) -> float:
        if self._database.connect():
            self._next_check = self._next_full_read = 0
        now = time.monotonic()
        try:
            if now >= self._next_full_read:
                self._hints.update(self._database.wait_for_changes(0))
                self._refresh(None)
                self._next_full_read = now + FULL_READ_INTERVAL
            elif self._hints:
                self._refresh(self._hints)
        except Behind as behind:
            self._handle_lag(behind, now)
            return _PAUSE_WHILE_BEHIND
        self._behind_since = None
        if now >= self._next_check:
            self._store.set_unresponsive(self._database.read_unresponsive())
            self._publish(None)
            self._next_check = now + _CHECK_INTERVAL
        idle = 0 if self._hints else self._next_check - time.monotonic()
        self._hints.update(self._database.wait_for_changes(idle))
        return 0

    def _refresh(self, names: Collection[str] | None) -> None:
        read = functools.partial(self._database.read, names)
        self._hints = self._store.refresh(read, names)

    def _handle_lag(self, behind: Behind, now: float) -> None:
        if self._behind_since is None:
            self._behind_since = now
        lag = now - self._behind_since
        if behind.position.on_leader and lag > _MAX_LEADER_LAG:
            LOG.warning(
                'The OVN southbound cluster has gone back in time, as after '
                'a restore. Its chassis now count, though they are older'
            )
            self._store.forget_positions()
        elif lag > _MAX_FOLLOWER_LAG:
            raise self._database.leave(
                'the server has older data than was read before'
            )

    def _publish(self, error: str | None) -> None:
        now = time.monotonic()
        if error and not self._error:
            LOG.error('%s', error)
        elif self._error and not error:
            LOG.info('The OVN southbound database can be read again')
        elif now < self._next_status:
            return
        # Do not store our error over another watcher's recent success. As long
        # as any watcher can read OVN, the chassis table is up to date.
        last = last_run.read(last_run.OVN)
        other = last.result(last_run.OVN)
        if not (
            error
            and other
            and not other.error
            and other.watcher != self._id
            and (last.age(last_run.OVN) or 0) < 3 * _STATUS_INTERVAL
        ):
            last_run.put(last_run.OVN, WatcherResult(error, self._id))
        self._error, self._next_status = error, now + _STATUS_INTERVAL


class WatcherWorker(worker.NeutronBaseWorker):
    """Runs a Watcher in its own thread, so no other task waits for OVN."""

    def __init__(self, store: ChassisStore) -> None:
        super().__init__(worker_process_count=0)
        self.store = store
        self._stopped = threading.Event()

    def start(self, **options: Any) -> None:
        super().start()
        self._stopped = threading.Event()
        threading.Thread(
            target=self._watch, args=[self._stopped], daemon=True
        ).start()

    def _watch(self, stopped: threading.Event) -> None:
        database = southbound.Southbound()
        watcher = Watcher(database, self.store)
        LOG.info('Watching the OVN southbound database for chassis')
        while not stopped.wait(watcher.step()):
            pass
        database.close()

    def wait(self) -> None:
        self._stopped.wait()

    def stop(self) -> None:
        self._stopped.set()

    def reset(self) -> None:
        """Do nothing: the watcher has no option that can be reloaded."""
