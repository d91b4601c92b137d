"""Configuration files for a control plane, embedded or not."""

import pathlib
import sys
from collections.abc import Mapping

Ini = Mapping[str, Mapping[str, object]]

_VLANS = ','.join(f'physnet{n}:100:119' for n in range(4))


def write(path: pathlib.Path, *layers: Ini) -> pathlib.Path:
    """Write an ini file. Later layers win, and None removes an option."""
    merged: dict[str, dict[str, object]] = {}
    for layer in layers:
        for group, options in layer.items():
            merged.setdefault(group, {}).update(options)
    lines = []
    for group, options in merged.items():
        lines.append(f'[{group}]')
        lines.extend(f'{k} = {v}' for k, v in options.items() if v is not None)
    path.write_text('\n'.join(lines) + '\n')
    return path


def neutron(folder: pathlib.Path) -> Ini:
    """Return the Neutron options that all control planes share."""
    return {
        'DEFAULT': {
            'host': 'sandbox',
            'core_plugin': 'ml2',
            'service_plugins': 'qos,rp_sync',
            'api_paste_config': f'{sys.prefix}/etc/neutron/api-paste.ini',
            'state_path': folder,
            # Simulated agents may be silent for long.
            'agent_down_time': 3600,
            # There is no Nova, and no DHCP agent.
            'notify_nova_on_port_status_changes': False,
            'notify_nova_on_port_data_changes': False,
            'dhcp_agent_notification': False,
        },
        'oslo_concurrency': {'lock_path': folder},
        'ml2': {
            'type_drivers': 'local,flat,vlan,vxlan',
            'mechanism_drivers': 'openvswitch,sriovnicswitch',
            'extension_drivers': 'qos',
        },
        'ml2_type_vlan': {'network_vlan_ranges': _VLANS},
    }
