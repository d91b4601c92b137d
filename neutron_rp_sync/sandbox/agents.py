"""Heartbeats as Neutron's own agents send them."""

from collections.abc import Mapping
from typing import Any

State = dict[str, Any]

OVS = 'Open vSwitch agent'
SRIOV = 'NIC Switch agent'
_DEFAULTS = {
    'allocation_ratio': 1.0,
    'min_unit': 1,
    'reserved': 0,
    'step_size': 1,
}


def state(
    host: str, agent_type: str, binary: str, configurations: Any
) -> State:
    return {
        'agent_type': agent_type,
        'binary': binary,
        'host': host,
        'topic': 'N/A',
        'configurations': configurations,
    }


def ovs(
    host: str,
    bridges: Mapping[str, int],
    tunnel: int | None = None,
    packet_rate: int | None = None,
) -> State:
    """Return the heartbeat of an OVS agent.

    :param bridges: kbit/s each way; the n-th bridge is on physnet<n>.
    """
    rates = {**bridges, 'rp_tunnelled': tunnel} if tunnel else bridges
    return state(
        host,
        OVS,
        'neutron-openvswitch-agent',
        {
            'bridge_mappings': {
                f'physnet{index}': name for index, name in enumerate(bridges)
            },
            'tunnel_types': ['vxlan'],
            'resource_provider_bandwidths': _both_ways(rates),
            'resource_provider_hypervisors': dict.fromkeys(
                [*bridges, 'rp_tunnelled'], host
            ),
            'resource_provider_inventory_defaults': dict(_DEFAULTS),
            'resource_provider_packet_processing_inventory_defaults': dict(
                _DEFAULTS
            ),
            'resource_provider_packet_processing_with_direction': {},
            'resource_provider_packet_processing_without_direction': (
                {host: {'any': packet_rate}} if packet_rate else {}
            ),
        },
    )


def sriov(host: str, nics: Mapping[str, int]) -> State:
    """Return the heartbeat of an SR-IOV agent.

    :param nics: kbit/s each way; they alternate between two physnets.
    """
    names = list(nics)
    return state(
        host,
        SRIOV,
        'neutron-sriov-nic-agent',
        {
            'device_mappings': {
                'physnet2': names[::2],
                'physnet3': names[1::2],
            },
            'resource_provider_bandwidths': _both_ways(nics),
            'resource_provider_hypervisors': dict.fromkeys(nics, host),
            'resource_provider_inventory_defaults': dict(_DEFAULTS),
        },
    )


def dhcp(host: str) -> State:
    return state(host, 'DHCP agent', 'neutron-dhcp-agent', {'networks': 0})


def restarted(agent: State) -> State:
    return {**agent, 'start_flag': True}


def _both_ways(rates: Mapping[str, int]) -> dict[str, dict[str, int]]:
    return {
        name: {'egress': rate, 'ingress': rate} for name, rate in rates.items()
    }
