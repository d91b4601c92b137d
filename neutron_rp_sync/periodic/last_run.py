"""The last result of each periodic task, for any server to read."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import last_runs
from neutron_rp_sync.model import stored
from neutron_rp_sync.periodic import results

_T = TypeVar('_T')


@dataclasses.dataclass(frozen=True)
class Task(Generic[_T]):
    name: str
    result: type[_T]


DRIFT = Task('audit', results.DriftResult)
CAPACITY = Task('capacity', results.CapacityResult)
ALLOCATIONS = Task('allocations', results.AllocationResult)
WORKER = Task('worker', results.SignOfLife)
OVN = Task('ovn', results.WatcherResult)
# By agent type, the namespace of each driver that was ever loaded.
NAMESPACES = Task('namespaces', dict[str, str])
# Whether Placement has refused /reshaper, under the key 'refused'.
RESHAPER = Task('reshaper', dict[str, bool])
PROBE = Task('probe', results.ProbeResult)
# The plugin's first start. Only the row's timestamp is used.
FIRST_START = Task('first_start', dict)


@dataclasses.dataclass(frozen=True)
class LastRuns:
    """The results of some tasks, and their ages.

    A task whose row is damaged counts as one that has never run.
    """

    # {task name: (result, age in seconds)}
    _runs: Mapping[str, tuple[Any, float]]

    def result(self, task: Task[_T]) -> _T | None:
        return self._runs[task.name][0] if task.name in self._runs else None

    def age(self, *tasks: Task[Any]) -> float | None:
        """Return the age of these tasks' newest result; None if none ran."""
        ages = (self._runs[t.name][1] for t in tasks if t.name in self._runs)
        return min(ages, default=None)


def read(*tasks: Task[Any]) -> LastRuns:
    kinds = {task.name: task.result for task in tasks}
    query = sa.select(
        last_runs.c.name,
        last_runs.c.value,
        engine.Clock() - last_runs.c.updated_ms,
    ).where(last_runs.c.name.in_(kinds))
    return LastRuns(
        {
            # abs(): after the clock is set back, a timestamp far in the future
            # must not count as recent.
            name: (result, abs(age_ms) / 1000)
            for name, text, age_ms in engine.fetch(query)
            if (result := stored.load(kinds[name], text)) is not None
        }
    )


def put(task: Task[_T], result: _T) -> None:
    values = {'value': stored.dump(result), 'updated_ms': engine.Clock()}
    engine.transaction(engine.upsert)(last_runs.c.name, task.name, values)
