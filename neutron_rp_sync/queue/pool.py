"""Each process's bounded pool of workers.

The pool's own queue holds only keys: a reporter to sync, or a host whose
servers to settle. The database says what is pending, so nothing is lost when
the process dies.
"""

import collections
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any

import futurist
from oslo_log import log

from neutron_rp_sync.queue import store
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.reporters.sync_state import (
    Priority,
    ReporterKey,
    WorkItem,
)

LOG = log.getLogger(__name__)


class Queue:
    def __init__(
        self,
        size: int,
        sync: Callable[[ReporterKey], Iterable[WorkItem | None]],
    ) -> None:
        """:param sync: makes one attempt, and returns what is left to do."""
        self._size = size
        self._sync = sync
        self._lock = threading.Lock()
        self._pid: int | None = None
        self._executor: futurist.ThreadPoolExecutor
        self._waiting: dict[
            Priority, collections.OrderedDict[ReporterKey, None]
        ]

    def request(self, key: ReporterKey, cause: Cause, **details: Any) -> None:
        """Ask for a sync. ``store.request`` lists the details."""
        self.wake([store.request(key, cause, **details)])

    def wake(self, pending: Iterable[WorkItem | None]) -> None:
        """Queue work that is stored already. A key that waits is not added."""
        with self._lock:
            # Threads do not survive Neutron's fork, so they start here.
            if self._pid != os.getpid():
                self._pid = os.getpid()
                self._executor = futurist.ThreadPoolExecutor(self._size)
                self._waiting = {
                    priority: collections.OrderedDict()
                    for priority in Priority
                }
            for work in filter(None, pending):
                waiting = self._waiting[work.priority]
                if work.key not in waiting:
                    waiting[work.key] = None
                    self._executor.submit(self._work)
                elif work.priority is Priority.OPERATOR:
                    waiting.move_to_end(work.key)

    def _next(self) -> ReporterKey:
        with self._lock:
            priority = min(p for p in Priority if self._waiting[p])
            # Operators' requests are served last in, first out, so that one
            # agent's resync does not wait behind a "resync --all".
            newest = priority is Priority.OPERATOR
            return self._waiting[priority].popitem(last=newest)[0]

    def _work(self) -> None:
        key = self._next()
        try:
            self.wake(self._sync(key))
        except Exception:
            LOG.exception(
                'Cannot record the work on %r; it stays pending', key.id
            )
