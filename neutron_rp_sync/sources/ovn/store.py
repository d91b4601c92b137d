"""Update our table of OVN chassis, and request a sync for each change.

A chassis has *vanished* if it is in our table but no longer in OVN.
"""

import contextlib
import dataclasses
import datetime
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from neutron.common.ovn import constants as ovn_constants
from oslo_config import cfg
from oslo_log import log
from oslo_utils import timeutils

from neutron_rp_sync.db import engine, models
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.orphans import leave_orphans
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.report import parse_report
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sources.ovn import cms_options
from neutron_rp_sync.sources.ovn import table as chassis_table
from neutron_rp_sync.sources.ovn.source import ChassisSource
from neutron_rp_sync.sources.ovn.southbound import (
    Chassis,
    LogPosition,
    Reading,
)
from neutron_rp_sync.sources.ovn.succession import Footprint, LiveChassis
from neutron_rp_sync.text import quote

LOG = log.getLogger(__name__)

_KEEP_VANISHED = datetime.timedelta(days=1)
_MAX_NAME = 255


class Behind(Exception):
    """The OVN server's Raft index is lower than one we have already stored."""

    def __init__(self, position: LogPosition) -> None:
        self.position = position


@dataclasses.dataclass(frozen=True)
class _Change:
    values: dict[str, Any]
    cause: Cause | None


@dataclasses.dataclass(frozen=True)
class ChassisStore:
    source: ChassisSource
    queue: Queue

    def refresh(
        self,
        read: Callable[[], Reading],
        names: Collection[str] | None = None,
    ) -> set[str]:
        """Store what ``read`` finds for these chassis, or for all.

        Our rows are read before OVN's. If another worker stores newer data in
        between, our compare-and-swap then fails instead of overwriting it.

        :returns: the names for which that happened. The caller must read them
            again.
        """
        stored, indexes = (
            chassis_table.read(names),
            chassis_table.read_newest_indexes(),
        )
        reading = read()
        at = reading.position
        if at and at.first_index < indexes.get(at.cluster, 0):
            raise Behind(at)
        position = {
            'sb_cluster': at.cluster if at else None,
            'sb_index': at.last_index if at else None,
        }
        found = {c.name: c for c in reading.chassis if _is_storable(c.name)}
        overtaken, moved = set(), False
        for name in sorted(found.keys() | stored.keys()):
            seen = stored.get(name)
            if change := _compare(seen, found.get(name)):
                moved = moved or _moves(seen, change)
                try:
                    self._write(name, seen, change, position)
                except chassis_table.Overtaken:
                    overtaken.add(name)
        if moved or names is None:
            self._retire_vanished()
        return overtaken

    def delete(self, row: chassis_table.Stored) -> None:
        """Delete a chassis' row, and queue syncs that reserve its capacity.

        Does nothing if the chassis has restarted since ``row`` was read.
        """
        found = reporter_rows.get(ReporterKey(models.CHASSIS, row.id))
        if found and chassis_table.delete_unless_restarted(row):
            leave_orphans(self.queue, self.source.to_reporter(found))

    def forget_positions(self) -> None:
        chassis_table.forget_indexes()

    def set_unresponsive(self, last_answers: Mapping[str, float]) -> None:
        """Work out ``alive`` as ML2/OVN does for the agents API."""
        epoch, now = datetime.datetime(1970, 1, 1), timeutils.utcnow()
        latest = (now - epoch).total_seconds() - cfg.CONF.agent_down_time
        chassis_table.set_dead(
            {
                name: epoch + datetime.timedelta(seconds=max(seconds, 0))
                for name, seconds in last_answers.items()
                if seconds <= latest
            }
        )

    def _write(
        self,
        name: str,
        seen: chassis_table.Stored | None,
        change: _Change,
        position: Mapping[str, Any],
    ) -> None:
        values = {**change.values, **position}
        write = functools.partial(
            chassis_table.write, name=name, seen=seen, values=values
        )
        if change.cause is None:
            engine.transaction(write)()
            return
        # Have the sync search the previous report's hypervisors, or a new
        # chassis' own. ML2/OVN may have left capacity there without a record.
        row = seen._asdict() if seen else values
        raw = self.source.parse(row['host'], row['configurations'])
        places = parse_report(raw).hypervisors_of_devices if raw else ()
        key = ReporterKey(models.CHASSIS, name)
        self.queue.request(key, change.cause, hypervisors=places, change=write)

    def _retire_vanished(self) -> None:
        """Give up what live chassis have taken over; delete expired rows."""
        vanished = chassis_table.read_vanished()
        if not vanished:
            return
        live = LiveChassis(
            _footprint(row)
            for row in chassis_table.read().values()
            if row.alive
        )
        expired = timeutils.utcnow() - _KEEP_VANISHED
        for row in vanished.values():
            stored = cms_options.load(row.configurations)
            left = live.cut(row.host, stored)
            if left != stored:
                change = _Change(
                    {'configurations': cms_options.dump(left)},
                    Cause.CHANGED_REPORT,
                )
                # Overtaken: another worker changed the row, perhaps because
                # the chassis is back. Its report must then stay whole.
                with contextlib.suppress(chassis_table.Overtaken):
                    self._write(row.id, row, change, {})
            elif row.vanished_at and row.vanished_at < expired:
                LOG.info('The chassis %s is gone for a day', quote(row.id))
                self.delete(row)


def _compare(
    seen: chassis_table.Stored | None, found: Chassis | None
) -> _Change | None:
    now = timeutils.utcnow()
    if found is None:
        if seen is None or seen.vanished_at:
            return None
        # ovn-controller deletes its row at every graceful stop, so keep the
        # report and request no sync. If the chassis stays away, the closing
        # pass reserves its capacity.
        last_seen = now if seen.alive else seen.heartbeat_timestamp
        gone = {'vanished_at': now, 'heartbeat_timestamp': last_seen}
        return _Change({**gone, 'alive': False}, None)
    values: dict[str, Any] = {
        'agent_type': ovn_constants.OVN_CONTROLLER_GW_AGENT
        if cms_options.is_gateway(found.other_config)
        else ovn_constants.OVN_CONTROLLER_AGENT,
        'host': engine.storable(found.hostname)[:_MAX_NAME],
        'configurations': cms_options.dump(
            cms_options.split(found.other_config, found.hostname)
        ),
    }
    if seen is None or seen.vanished_at:
        values.update(
            started_at=now.replace(microsecond=0),
            heartbeat_timestamp=now,
            vanished_at=None,
            alive=True,
        )
        return _Change(values, Cause.RESTART if seen else Cause.NEW_AGENT)
    changed = {k for k, value in values.items() if value != getattr(seen, k)}
    if changed == {'agent_type'}:
        return _Change(values, None)
    return _Change(values, Cause.CHANGED_REPORT) if changed else None


def _moves(seen: chassis_table.Stored | None, change: _Change) -> bool:
    """Tell whether a change may let a live chassis replace a vanished one."""
    values = change.values
    if seen is None or 'vanished_at' in values:
        return True
    after = Footprint.of(values['host'], values['configurations'])
    return after != _footprint(seen)


def _footprint(row: chassis_table.Stored) -> Footprint:
    return Footprint.of(row.host, row.configurations)


def _is_storable(name: str) -> bool:
    # MySQL ignores spaces at the end of a key.
    fits = 0 < len(name) <= _MAX_NAME and not name.endswith(' ')
    if fits and engine.storable(name) == name:
        return True
    _warn_of_name(quote(name))
    return False


@functools.lru_cache
def _warn_of_name(quoted: str) -> None:
    """Warn that a chassis is skipped. ``lru_cache`` suppresses repeats."""
    LOG.warning(
        'The OVN chassis %s is not synced. Its name must have 1 to %d '
        'characters, with none above U+FFFF and no space at its end',
        quoted,
        _MAX_NAME,
    )
