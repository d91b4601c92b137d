"""The insides of Neutron that this plugin relies on.

Most of them would fail in silence: a wrapper that Neutron no longer calls, or
a listener on a column that it no longer has. So the start checks each target,
and the architecture page names the test that shows each hook at work.
"""

import pkgutil
from collections.abc import Collection
from typing import Any, NamedTuple

from neutron_lib.callbacks import registry

_ML2 = 'neutron.plugins.ml2'
_OVN = f'{_ML2}.drivers.ovn.mech_driver'
_OVN_PLACEMENT = f'{_OVN}.ovsdb.extensions.placement'
_QOS = 'neutron.services.qos'
_QOS_PLUGIN = f'{_QOS}.qos_plugin:QoSPlugin'


class CannotLoad(RuntimeError):
    """A failed check. Neutron prints a RuntimeError as one line, and exits."""

    def __init__(self, reason: str) -> None:
        super().__init__(f'The rp_sync service plugin cannot load: {reason}')


class Hook(NamedTuple):
    name: str
    # As ``module:attribute``.
    target: str
    # The mechanism driver or service plugin without which it is not used.
    needs: str | None = None


HOOKS = (
    Hook(
        'driver choice',
        f'{_ML2}.managers:MechanismManager._infer_driver_from_allocation',
    ),
    Hook('changed report', 'neutron.db.models.agent:Agent.configurations'),
    Hook('disabled agent', 'neutron.db.models.agent:Agent.admin_state_up'),
    Hook('resources_synced', 'neutron.db.models.agent:Agent.resources_synced'),
    Hook(
        'native listing', 'neutron.api.api_common:is_native_sorting_supported'
    ),
    Hook('worker group', 'neutron.worker:NeutronBaseWorker'),
    Hook('port reader', f'{_ML2}.models:PortBindingLevel.segment_id'),
    Hook('router ports', 'neutron.db.models.l3:RouterPort.port_id'),
    Hook('binding index', f'{_ML2}.models:PortBinding.host'),
    Hook('profile writer', f'{_ML2}.models:PortBinding.profile'),
    Hook('segment hosts', 'neutron.db.models.segment:SegmentHostMapping.host'),
    Hook(
        'resource request',
        f'{_QOS_PLUGIN}._extend_port_resource_request',
        'qos',
    ),
    Hook(
        'port callback',
        f'{_QOS_PLUGIN}._check_port_for_placement_allocation_change',
        'qos',
    ),
    Hook(
        'network callback',
        f'{_QOS_PLUGIN}._check_network_for_placement_allocation_change',
        'qos',
    ),
    Hook(
        'callback index',
        'neutron_lib.callbacks.manager:CallbacksManager._find',
        'qos',
    ),
    Hook('end of an update', f'{_ML2}.plugin:Ml2Plugin.update_port', 'qos'),
    Hook('list of ports', f'{_ML2}.plugin:Ml2Plugin.get_ports', 'qos'),
    Hook('quota', 'neutron.quota.resource:CountableResource', 'qos'),
    Hook(
        'rule in use',
        f'{_QOS_PLUGIN}.reject_rule_update_for_bound_port',
        'qos',
    ),
    Hook(
        'rule before', 'neutron.db.qos.models:QosMinimumBandwidthRule', 'qos'
    ),
    Hook(
        'OVN packet rate',
        f'{_QOS}.drivers.manager:QosServiceDriverManager.register_driver',
        'ovn',
    ),
    Hook(
        'OVN client',
        f'{_OVN_PLACEMENT}:_send_deferred_batch',
        'ovn',
    ),
    Hook(
        'OVN chassis event',
        f'{_OVN_PLACEMENT}:ChassisBandwidthConfigEvent',
        'ovn',
    ),
    Hook(
        'OVN ping',
        f'{_OVN}.mech_driver:OVNMechanismDriver.ping_all_chassis',
        'ovn',
    ),
    Hook(
        'OVN agents',
        f'{_OVN}.mech_driver:OVNMechanismDriver.patch_plugin_choose',
        'ovn',
    ),
)


def find_missing(in_use: Collection[str]) -> str | None:
    """Name each hook that the deployment needs, and that Neutron lacks."""
    missing = []
    for hook in HOOKS:
        try:
            if hook.needs is None or hook.needs in in_use:
                pkgutil.resolve_name(hook.target)
        except (ImportError, AttributeError):
            missing.append(f'{hook.target}, for the hook "{hook.name}"')
    if not missing:
        return None
    return (
        f'this Neutron lacks {"; ".join(missing)}. Install a release of '
        'neutron-rp-sync that supports it.'
    )


def unsubscribe(callback: Any, resource: str, event: str) -> None:
    """Remove a callback of Neutron's, which must be subscribed.

    If it were not, it might run in another way, and write beside us.
    """
    if not registry._get_callback_manager()._find(callback):
        raise CannotLoad(
            f'{callback.__qualname__} is not among the callbacks of Neutron.'
        )
    registry.unsubscribe(callback, resource, event)
