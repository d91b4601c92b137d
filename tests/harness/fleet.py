"""Hosts that are all alike, for counts and for the benchmark."""

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import TEN_G, amend


def host(name, raised_by=0, shared=False):
    """Two bridges, the tunnel and a packet rate; and four NICs.

    :param shared: the NICs are on the physnets of the bridges.
    """
    bridges = {'br-a': TEN_G + raised_by, 'br-b': TEN_G}
    nics = {f'ens{n}': TEN_G + (0 if n else raised_by) for n in range(4)}
    sriov = agents.sriov(name, nics)
    if shared:
        mappings = {'physnet0': ['ens0', 'ens2'], 'physnet1': ['ens1', 'ens3']}
        sriov = amend(sriov, device_mappings=mappings)
    return [agents.ovs(name, bridges, tunnel=TEN_G, packet_rate=5000), sriov]


def names(size):
    return [f'host{number:04}' for number in range(size)]


def heartbeats(size, raised_by=0):
    """On every other host, the bridges and the NICs share their physnets."""
    return [
        state
        for number, name in enumerate(names(size))
        for state in host(name, raised_by, shared=number % 2)
    ]


def create(cloud, size):
    """Create the hypervisors, and return the heartbeats of their agents."""
    for name in names(size):
        cloud.add_hypervisor(name)
    return heartbeats(size)
