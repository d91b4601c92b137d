"""The Placement client that we hand to ML2/OVN. It sends no request.

ML2/OVN writes a chassis' providers with whatever client it finds on the
plugin. With this one it writes nothing, and goes on binding ports.
"""

from typing import Any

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

    def _write_nothing(self, *args: object, **kwargs: object) -> None:
        pass

    update_trait = _write_nothing
    ensure_resource_provider = _write_nothing
    delete_resource_provider = _write_nothing
    update_resource_provider_traits = _write_nothing
    update_resource_provider_inventories = _write_nothing
