"""Allow minimum packet rate rules on OVN ports, for scheduling only."""

from neutron.services.qos.drivers.openvswitch import driver as ovs
from neutron.services.qos.drivers.ovn import driver as ovn
from neutron_lib.plugins import constants, directory
from neutron_lib.services.qos import base
from neutron_lib.services.qos import constants as qos
from oslo_config import cfg

_RATE = qos.RULE_TYPE_MINIMUM_PACKET_RATE


class PacketRateDriver(base.DriverBase):
    """A QoS driver that declares the packet rate rule for OVN's ports.

    The QoS plugin accepts a rule for a port if any one driver does.
    """

    def __init__(self) -> None:
        # Declare OVN's own rules too. The API lists only the rule types that
        # every driver supports, so leaving them out would hide them.
        rules = {**ovn.SUPPORTED_RULES, _RATE: ovs.SUPPORTED_RULES[_RATE]}
        super().__init__('rp_sync', ovn.VIF_TYPES, ovn.VNIC_TYPES, rules)

    @property
    def is_loaded(self) -> bool:
        return ovn.OVN_QOS in cfg.CONF.ml2.extension_drivers


def register() -> PacketRateDriver:
    """Create the driver, and register it if the QoS plugin is loaded.

    A QoS plugin that loads later finds the driver through the callback that
    ``DriverBase`` subscribes.
    """
    driver = PacketRateDriver()
    if driver.is_loaded and (plugin := directory.get_plugin(constants.QOS)):
        plugin.driver_manager.register_driver(driver)
    return driver
