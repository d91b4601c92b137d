"""A stub Placement client for ML2/OVN, which sends no request.

ML2/OVN writes a chassis' providers through the plugin's ``_placement_client``.
Given this stub, it writes nothing that could undo our syncs, and still binds
ports.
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
        """List the hypervisors that the chassis name, without real UUIDs.

        ML2/OVN binds no guaranteed port on a bridge whose hypervisor is not
        listed. It needs the UUID only to write, so Placement is not asked, and
        a Placement outage fails no binding.
        """
        southbound = self._mechanism.sb_ovn
        self._stop_following_chassis(southbound.idl)
        # Cache the list until the IDL changes: when Neutron starts, ML2/OVN
        # calls this method once for each chassis.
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
        """Unwatch ML2/OVN's ``ChassisBandwidthConfigEvent``.

        That handler lists all providers whenever a chassis changes, only to
        make writes that we discard. It is unwatched here because ML2/OVN's
        first call is our first sign that this process has connected to OVN.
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
