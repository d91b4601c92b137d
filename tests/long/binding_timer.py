"""A service plugin that times, inside Neutron, the choice of a port's driver.

Each choice is a line of the file binding-times. With "ask_ovn" in a profile it
times ML2/OVN's own answer, with the in-tree plugin's client for Placement.
"""

import time
from unittest import mock

from neutron_lib.placement import client
from neutron_lib.plugins import constants, directory
from neutron_lib.services import base
from oslo_config import cfg


class Timer(base.ServicePluginBase):
    def __init__(self):
        super().__init__()
        self._client = client.PlacementAPIClient(cfg.CONF)
        self._ml2 = directory.get_plugin().mechanism_manager
        self._infer = self._ml2._infer_driver_from_allocation
        self._ml2._infer_driver_from_allocation = self._timed

    def _timed(self, context):
        asks_ovn = context.current['binding:profile'].get('ask_ovn')
        wall, processor = time.perf_counter(), time.thread_time()
        driver = (self._ask_ovn if asks_ovn else self._infer)(context)
        wall = time.perf_counter() - wall
        processor = time.thread_time() - processor
        with open('binding-times', 'a') as times:
            print(wall, processor, file=times)
        return driver

    def _ask_ovn(self, context):
        driver = self._ml2.mech_drivers['ovn']
        plugin = directory.get_plugin(constants.PLACEMENT_REPORT)
        with mock.patch.object(plugin, '_placement_client', self._client):
            own_answer = type(driver.obj).responsible_for_ports_allocation
            assert own_answer(driver.obj, context)
        return driver

    def get_plugin_type(self):
        return 'binding_timer'

    def get_plugin_description(self):
        return __doc__
