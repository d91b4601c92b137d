"""The Placement client that we hand to ML2/OVN. It sends no request.

ML2/OVN writes a chassis' providers with whatever client it finds on the
plugin. With this one it writes nothing, and goes on binding ports.
"""

from typing import Any

from neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb import ovsdb_monitor
from neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb.extensions import (
    placement as ovn_placement,
)

from neutron_rp_sync.sources.ovn import cms_options


class SilentClient:
    def __init__(self, mechanism: Any) -> None:
        self._mechanism = mechanism
        self._listing: tuple[int | None, list[dict[str, Any]]] = (None, [])

    def list_resource_providers(self, **filters: object) -> dict[str, Any]:
        """List the hypervisors that the chassis name.

        ML2/OVN binds no port on a bridge whose hypervisor is not listed. It
        needs a hypervisor's UUID only to write, so Placement is not asked:
        the list is never out of date, and an outage fails no binding.
        """
        southbound = self._mechanism.sb_ovn
        self._stop_following_chassis(southbound.idl)
        # When Neutron starts, ML2/OVN asks once for each chassis.
        version = southbound.idl.change_seqno
        if self._listing[0] != version:
            names = {
                name
                for row in southbound.chassis_list().execute(check_error=True)
                for name in cms_options.hypervisors(row.other_config)
            }
            self._listing = version, [{'name': n, 'uuid': None} for n in names]
        return {'resource_providers': self._listing[1]}

    def _stop_following_chassis(self, idl: Any) -> None:
        """Spare ML2/OVN a list of the whole fleet at each chassis' change.

        It asks for that only to write. Its first question is the first sign
        that this process has connected to OVN.
        """
        if isinstance(idl, ovsdb_monitor.OvnSbIdl):
            idl.notify_handler.unwatch_event(
                ovn_placement.ChassisBandwidthConfigEvent(self._mechanism)
            )

    def _write_nothing(self, *args: object, **kwargs: object) -> None:
        pass

    update_trait = _write_nothing
    ensure_resource_provider = _write_nothing
    delete_resource_provider = _write_nothing
    update_resource_provider_traits = _write_nothing
    update_resource_provider_inventories = _write_nothing
