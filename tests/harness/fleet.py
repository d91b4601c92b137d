"""Hosts that are all alike, for counts and for the benchmark."""

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import TEN_G


def host(name, raised_by=0):
    """Two bridges, the tunnel and a packet rate; and four NICs."""
    bridges = {'br-a': TEN_G + raised_by, 'br-b': TEN_G}
    nics = {f'ens{n}': TEN_G + (0 if n else raised_by) for n in range(4)}
    return [
        agents.ovs(name, bridges, tunnel=TEN_G, packet_rate=5000),
        agents.sriov(name, nics),
    ]


def names(size):
    return [f'host{number:04}' for number in range(size)]


def heartbeats(size, raised_by=0):
    return [state for name in names(size) for state in host(name, raised_by)]


def create(cloud, size):
    """Create the hypervisors, and return the heartbeats of their agents."""
    for name in names(size):
        cloud.add_hypervisor(name)
    return heartbeats(size)
