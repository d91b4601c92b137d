"""Chassis for the fast tier, which has no ML2/OVN and no OVN database."""

import contextlib
import types

import pytest
from neutron.common.ovn import constants as ovn_constants
from neutron_lib.plugins import constants, directory

from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import WatcherResult
from neutron_rp_sync.sources.ovn.southbound import Chassis, Reading
from neutron_rp_sync.sources.ovn.watcher import WatcherWorker
from tests.harness import ovn

# All that the plugin reads of ML2/OVN when it starts.
MECHANISM = types.SimpleNamespace(
    resource_provider_uuid5_namespace=ovn_constants.OVN_RP_UUID,
    supported_vnic_types=ovn_constants.OVN_SUPPORTED_VNIC_TYPES,
)


class Fleet:
    """Stands for the southbound table, and for the watcher's reads of it."""

    def __init__(self, cloud):
        self._cloud = cloud
        self.rows = {}

    @property
    def store(self):
        """That of the plugin which started last."""
        plugin = directory.get_plugin(constants.PLACEMENT_REPORT)
        workers = plugin.get_workers()[-1].members
        return [w for w in workers if isinstance(w, WatcherWorker)][-1].store

    def put(self, name, options, host='cmp1', mappings=ovn.MAPPINGS):
        """Add or change a row. The plugin sees it at the next ``watch``."""
        config = {'ovn-cms-options': options, 'ovn-bridge-mappings': mappings}
        self.rows[name] = Chassis(name, host, config)

    def read(self, position=None):
        return Reading(list(self.rows.values()), position)

    def database(self, **methods):
        """Make what a watcher reads the rows from."""
        usual = {
            'connect': lambda: False,
            'read': lambda names: self.read(),
            'wait_for_changes': lambda seconds: set(),
            'read_unresponsive': dict,
        }
        return types.SimpleNamespace(**usual | methods)

    def watch(self):
        """Store the rows, and queue their syncs."""
        self._cloud.clock.advance(0.002)
        assert not self.store.refresh(self.read)
        last_run.put(last_run.OVN, WatcherResult(None))

    def report(self, name, options, **row):
        self.put(name, options, **row)
        return self._synced(name)

    def remove(self, name):
        del self.rows[name]
        return self._synced(name)

    def _synced(self, name):
        self.watch()
        self._cloud.settle()
        return ovn.sync(self._cloud, name)


@contextlib.contextmanager
def enabled(cloud, overrides=None):
    """Restart the plugin as on an OVN cloud. Later restarts keep that."""
    drivers = directory.get_plugin().mechanism_manager.mech_drivers
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(drivers, 'ovn', types.SimpleNamespace(obj=MECHANISM))
        cloud.restart(overrides)
        yield Fleet(cloud)
