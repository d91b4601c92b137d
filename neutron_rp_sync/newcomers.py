"""Read for a backlog of new agents at once, in place of two lookups each.

The listing begins after their requests were stored, so it is only an early
read. It is used for one conclusion, that a hypervisor has nothing of the
agent's yet. Creating the agent provider then tests that: if the conclusion no
longer holds the write conflicts, and the sync reads for itself.
"""

import dataclasses
import threading
from collections.abc import Mapping, Sequence

from oslo_log import log

from neutron_rp_sync import drivers
from neutron_rp_sync.db import agents
from neutron_rp_sync.placement import Placement
from neutron_rp_sync.providers import Provider
from neutron_rp_sync.report import Report

LOG = log.getLogger(__name__)

# Nova's providers by name, where an agent has none of its own.
Vacancies = Mapping[str, Provider]

_FEWEST = 8
# The listing costs Placement about what the lookups of one agent in forty do.
_SHARE_OF_FLEET = 1 / 20


@dataclasses.dataclass
class _Newcomer:
    agent_type: str
    hypervisors: set[str]
    # None until a listing has been tried for it.
    vacancies: Vacancies | None = None


class Newcomers:
    """The new agents that wait in this process's pool."""

    def __init__(self, known: drivers.Drivers, placement: Placement) -> None:
        self._drivers = known
        self._placement = placement
        self._waiting: dict[str, _Newcomer] = {}
        self._reading = threading.Lock()

    def add(self, agent_id: str, report: Report) -> None:
        if report.required:
            self._waiting[agent_id] = _Newcomer(
                report.driver.agent_type, report.required
            )

    def take(self, agent_id: str) -> Vacancies:
        newcomer = self._waiting.pop(agent_id, None)
        return (newcomer and newcomer.vacancies) or {}

    def read_ahead(self) -> None:
        """List all providers, if that is cheaper than the lookups it saves."""
        # The other workers do not wait for it; they read for themselves.
        if not self._reading.acquire(blocking=False):
            return
        try:
            waiting = self._waiting.copy().values()
            unread = [each for each in waiting if each.vacancies is None]
            if len(unread) >= _FEWEST and (
                len(unread) >= _SHARE_OF_FLEET * agents.count()
            ):
                self._read(unread)
        except Exception as error:
            LOG.debug('New agents will each read for themselves: %r', error)
        finally:
            self._reading.release()

    def _read(self, newcomers: Sequence[_Newcomer]) -> None:
        for each in newcomers:
            each.vacancies = {}
        names = {name for each in newcomers for name in each.hypervisors}
        roots, occupied = {}, set()
        for provider in self._placement.all_providers():
            if provider.name in names:
                roots[provider.name] = provider
            if ours := drivers.identify(self._drivers, provider):
                driver, position = ours
                occupied.add((driver.agent_type, position.hypervisor))
        for each in newcomers:
            each.vacancies = {
                name: roots[name]
                for name in each.hypervisors
                if name in roots and (each.agent_type, name) not in occupied
            }
