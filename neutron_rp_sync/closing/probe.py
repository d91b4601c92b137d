"""Find out whether Placement lets a server leave an over-reserved provider.

Placement 13 and older do not, and Placement does not tell its release. There,
to close a provider by reserving its total would stop evacuations.
"""

import dataclasses

import os_resource_classes as orc
from oslo_log import log

from neutron_rp_sync.conf import Settings
from neutron_rp_sync.model import changes, problems
from neutron_rp_sync.model.consumers import Allocation
from neutron_rp_sync.model.providers import Inventory, Provider
from neutron_rp_sync.periodic import last_run, schedule
from neutron_rp_sync.periodic.results import ProbeResult
from neutron_rp_sync.placement.allocations import AllocationClient
from neutron_rp_sync.placement.refusals import DoesNotFit

LOG = log.getLogger(__name__)

# Seconds between answers, and between attempts that bring none.
_DAY, _PAUSE = 86400, 300
# The IDs are fixed, so that a probe can remove what a killed one has left.
_PROVIDER = Provider(
    '8d3c5f0e-6b1a-4f7d-9c24-5e0a7b93d100', 'neutron-rp-sync probe', None, 0
)
_SERVER = '8d3c5f0e-6b1a-4f7d-9c24-5e0a7b93d101'
_MIGRATION = '8d3c5f0e-6b1a-4f7d-9c24-5e0a7b93d102'
# No port can be scheduled on it, for the provider has no trait and no CPU.
_CLASS = orc.NET_BW_EGR_KILOBIT_PER_SEC
_OWNER = '00000000-0000-0000-0000-000000000000'


def may_reserve_total(settings: Settings) -> bool:
    """Return ``reserve_withdrawn``, or if it is not set, the last answer."""
    if settings.reserve_withdrawn is not None:
        return settings.reserve_withdrawn
    answer = last_run.read(last_run.PROBE).result(last_run.PROBE)
    return bool(answer and answer.lets_servers_leave)


@dataclasses.dataclass(frozen=True)
class Probe:
    client: AllocationClient

    def run_if_due(self) -> None:
        age = last_run.read(last_run.PROBE).age(last_run.PROBE)
        if (age is not None and age < _DAY) or not schedule.claim(
            schedule.PROBE, _PAUSE
        ):
            return
        try:
            self._clean_up()
            try:
                answer = self._try_to_move()
            finally:
                self._clean_up()
        except problems.SyncError as error:
            LOG.info(
                'Cannot probe Placement; its last answer holds: %s', error
            )
        else:
            last_run.put(last_run.PROBE, ProbeResult(answer))

    def _try_to_move(self) -> bool:
        """Hand an allocation to another consumer, as a migration begins."""
        placement = self.client.placement
        nothing = Allocation({}, None, _OWNER, _OWNER)
        holding = nothing.holding({_PROVIDER.uuid: {_CLASS: 1}})
        created = placement.write(
            _PROVIDER, changes.Create(_PROVIDER.name, None)
        )
        placement.write(
            created, changes.SetInventories({_CLASS: Inventory(1)})
        )
        self.client.replace(None, {_SERVER: (nothing, holding)}, dict)
        provider, _ = placement.inventories_with_generation(created)
        closed = {_CLASS: Inventory(1, reserved=1)}
        placement.write(provider, changes.SetInventories(closed))
        held = self.client.of_consumer(_SERVER)
        move = {
            _SERVER: (held, held._replace(resources={})),
            _MIGRATION: (nothing, holding),
        }
        try:
            self.client.replace(None, move, dict)
        except DoesNotFit:
            return False
        return True

    def _clean_up(self) -> None:
        if self.client.placement.by_uuid(_PROVIDER.uuid):
            for uuid in self.client.on_provider(_PROVIDER):
                held = self.client.of_consumer(uuid)
                freed = held, held._replace(resources={})
                self.client.replace(None, {uuid: freed}, dict)
            self.client.placement.delete(_PROVIDER)
