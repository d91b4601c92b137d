"""Workers that run only when a test tells them to, one at a time."""

import collections
import itertools
import threading
import time

from tests.harness.proxy import Gate


class Killed(BaseException):
    """Ends a worker whose process is dead, past every handler of ours."""


class Worker(threading.Thread):
    def __init__(self, job):
        super().__init__(daemon=True)
        self.killed = False
        self._job = job

    def run(self):
        try:
            self._job()
        except Killed:
            return


class Workers:
    """Takes the place of the plugin's thread pool."""

    def __init__(self):
        self.size = 1
        self.queued = collections.deque()
        self._started = []

    def executor(self, size):
        self.size = size
        return self

    def submit(self, job):
        self.queued.append(job)

    @property
    def alive(self):
        return [worker for worker in self._started if worker.is_alive()]

    def start(self, job):
        """Run a job until it ends, or a gate holds it."""
        self._started = [*self.alive, worker := Worker(job)]
        worker.start()
        self._wait_for_rest()

    def run(self, until=lambda: False):
        """Start the queued jobs in turn, while the pool has room for them."""
        self._wait_for_rest()
        for started in itertools.count():
            assert started < 10_000, 'the workers wake each other for ever'
            if not self.queued or until():
                return
            if sum(not each.killed for each in self.alive) >= self.size:
                return
            self.start(self.queued.popleft())

    def join(self):
        for worker in self.alive:
            worker.join(120)
        assert not self.alive, 'a worker never ended'

    def kill(self):
        """Lose the queue. A worker ends as it next turns to the database."""
        self.queued.clear()
        for worker in self.alive:
            worker.killed = True

    def _wait_for_rest(self):
        deadline = time.monotonic() + 120
        while len(alive := self.alive) > Gate.held():
            assert time.monotonic() < deadline, 'a worker never came to rest'
            alive[-1].join(0.002)


def end_if_killed(*args):
    if getattr(threading.current_thread(), 'killed', False):
        raise Killed
