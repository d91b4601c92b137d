"""Change reports while things break, then see whose tree is wrong.

The reports, the faults and the heartbeats follow from the seed alone, so
they are the same for either plugin.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import dataclasses
import enum
import itertools
import random
import sys
import threading
import time

import oslo_messaging
import requests

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.processes import SandboxError
from tests.harness import (
    allocations,
    backends,
    fleet,
    full,
    galera,
    nova_stand_in,
    planes,
)
from tests.harness.cloud import BR_A, EGRESS, INGRESS, PACKETS, RESERVES_TOTAL
from tests.harness.guests import Guests
from tests.harness.proxy import LOSE_REPLY, Reply
from tests.harness.tenant import Tenant

DATABASES = {'galera': galera.OnGalera, 'mariadb': full.Full}
HOSTS = 25
CHANGES_PER_FAULT = 8
# A resync would mend what a fault has left, so the other hosts get none.
RESYNCED_HOSTS = 4


def _kill(name):
    def fault(cloud, seconds):
        cloud.plane.reconfigure(name, {})

    return fault


def _outage(verdict):
    def fault(cloud, seconds):
        proxy = cloud.proxy
        with proxy.injecting(verdict) if verdict else proxy.refusing():
            time.sleep(seconds)

    return fault


def _kill_database(node=None):
    def fault(cloud, seconds):
        plane = cloud.plane
        server = plane.mariadb if node is None else plane.nodes[node]
        server.kill()
        time.sleep(seconds)
        server.start()

    return fault


_OTHER_FAULTS = {
    'kill -9 RPC server 0': _kill('neutron-rpc-0'),
    'kill -9 RPC server 1': _kill('neutron-rpc-1'),
    'kill -9 periodic workers': _kill('neutron-periodic'),
    'kill -9 API': _kill('neutron-api'),
    'Placement refuses': _outage(None),
    'Placement answers 503': _outage(Reply(503)),
    "Placement's replies are lost": _outage(LOSE_REPLY),
}
FAULTS = {**_OTHER_FAULTS, 'MariaDB restarts': _kill_database()}
GALERA_FAULTS = {
    **_OTHER_FAULTS,
    **{f'kill -9 Galera node {n}': _kill_database(n) for n in range(3)},
}


class Wrong(enum.Enum):
    REPORTED = 'a reported device is wrong'
    REMOVED = 'a removed device is not withdrawn'
    PIN = 'a pin is to be lowered, since servers have left'


@dataclasses.dataclass
class Outcome:
    faults: collections.Counter
    allocations: int
    # By agent, the worst that is wrong with its tree.
    wrong_before_audit: dict
    wrong: dict
    not_synced: list
    resyncs: int
    # By status, the replies to changes of guarantees.
    changes: collections.Counter
    # The servers whose allocation or profile differs from their port.
    inexact_before_audit: list
    inexact: list


def _random_report(dice, host, agent_type):
    devices = {
        f'dev{n}': dice.randint(1, 50) * 1000
        for n in range(dice.randint(1, 3))
    }
    if agent_type == agents.SRIOV:
        return agents.sriov(host, devices)
    return agents.ovs(host, devices, packet_rate=dice.choice([None, 100, 200]))


def _send(cloud, state):
    """Send a heartbeat until it is answered, as an agent does."""
    for _ in range(60):
        with contextlib.suppress(oslo_messaging.MessagingException):
            # A server answers None to a heartbeat from before its start.
            if cloud.heartbeat(state, timeout=10):
                return
        time.sleep(0.5)
    raise AssertionError(f'Neutron never answered {state["host"]}')


def _schedule(cloud, dice, stop):
    """Allocate and release until told to stop; count the allocations."""
    held, made = [], 0
    while not stop.wait(0.2):
        host = dice.choice(fleet.names(HOSTS))
        kind = dice.choice([agents.OVS, agents.SRIOV])
        name = f'{host}:{kind}:dev{dice.randrange(3)}'
        with contextlib.suppress(SandboxError, requests.RequestException):
            if len(held) > 40:
                cloud.release(held.pop(dice.randrange(len(held))))
            if cloud.provider(name) and (
                server := cloud.try_allocate(name, 100)
            ):
                held.append(server)
                made += 1
    return made


def _resync(cloud, dice, stop):
    """Write from the API to the rows that heartbeats write to, and count."""
    made = 0
    while not stop.wait(0.3):
        host = dice.choice(fleet.names(RESYNCED_HOSTS))
        kind = dice.choice([agents.OVS, agents.SRIOV])
        state = {'host': host, 'agent_type': kind}
        with contextlib.suppress(SandboxError, requests.RequestException):
            if cloud.sync(state):
                cloud.request_resync(state)
                made += 1
    return made


class Guarantees:
    """Six servers on one bridge, which has room for only some tiers."""

    def __init__(self, cloud, nova, tenant):
        self._cloud, self._tenant = cloud, tenant
        self._guests = Guests(cloud, nova, tenant)
        self._tiers = [tenant.policy(egress=n) for n in (500, 1500, 3000)]
        self._network = tenant.network()
        on_it = {'network_id': self._network}
        ports = [tenant.port(fields=on_it) for _ in range(6)]
        self._servers = {port: self._guests.boot(port) for port in ports}

    def keep_changing(self, dice, stop):
        replies = collections.Counter()
        while not stop.wait(0.5):
            try:
                replies[self._change(dice).status_code] += 1
            except (SandboxError, requests.RequestException):
                replies['none'] += 1
        return replies

    def _change(self, dice):
        kind = dice.choice(['port', 'port', 'network', 'rule'])
        if kind == 'rule':
            amount = dice.randrange(500, 3500, 500)
            tier = dice.choice(self._tiers)
            return self._tenant.set_rule(tier, 'egress', amount)
        ids = list(self._servers) if kind == 'port' else [self._network]
        body = {kind: {'qos_policy_id': dice.choice([None, *self._tiers])}}
        path = f'/v2.0/{kind}s/{dice.choice(ids)}'
        return self._cloud.neutron.request('PUT', path, json=body)

    def list_inexact(self):
        return [
            s for p, s in self._servers.items() if not self._is_exact(p, s)
        ]

    def _is_exact(self, port, server):
        shown = self._tenant.show(port)
        groups = (shown['resource_request'] or {}).get('request_groups', ())
        bridge = self._cloud.provider(BR_A)['uuid']
        held = allocations.resources(self._cloud, server).get(bridge)
        return (held, shown['binding:profile'].get('allocation', {})) == (
            groups[0]['resources'] if groups else None,
            {group['id']: bridge for group in groups},
        )


def _offers(state):
    """Read a heartbeat, without the product's code."""
    options, prefix = (
        state['configurations'],
        f'{state["host"]}:{state["agent_type"]}',
    )
    physnets = {
        device: f'CUSTOM_PHYSNET_{physnet.upper()}'
        for key in ('bridge_mappings', 'device_mappings')
        for physnet, devices in options.get(key, {}).items()
        for device in ([devices] if isinstance(devices, str) else devices)
    }
    offers = {
        f'{prefix}:{device}': (
            {EGRESS: to['egress'], INGRESS: to['ingress']},
            [physnets[device]],
        )
        for device, to in options['resource_provider_bandwidths'].items()
    }
    rates = options.get(
        'resource_provider_packet_processing_without_direction', {}
    )
    for rate in rates.values():
        offers[prefix] = {PACKETS: rate['any']}, []
    return prefix, offers


def _is_offered(provider, totals, physnets):
    return (
        provider is not None
        and _read_inventories(provider)
        == {k: (v, 0) for k, v in totals.items()}
        and _read_physnets(provider) == physnets
    )


def _is_withdrawn(provider, reserves):
    """What is in use is pinned, and keeps its physnet. The rest is gone."""
    used = provider.used()
    pins = {k: (v, v if reserves else 0) for k, v in used.items()}
    return _read_inventories(provider) == pins and (
        bool(_read_physnets(provider)) == bool(used)
    )


def _has_a_high_pin(provider):
    """Nothing new fits there, and what is left of its use is covered."""
    used, pins = provider.used(), _read_inventories(provider)
    return bool(pins and _read_physnets(provider)) and all(
        total == reserved >= used.get(name, 0)
        for name, (total, reserved) in pins.items()
    )


def _read_inventories(provider):
    inventories = provider.inventories
    return {k: (v['total'], v['reserved']) for k, v in inventories.items()}


def _read_physnets(provider):
    return [trait for trait in provider.traits if 'PHYSNET' in trait]


def _judge(cloud, reports):
    found = cloud.providers()
    reserves = RESERVES_TOTAL
    wrong = {}
    for key, state in reports.items():
        prefix, offers = _offers(state)
        left_over = [
            provider
            for name, provider in found.items()
            if name.startswith(prefix)
            and name not in offers
            and not _is_withdrawn(provider, reserves)
        ]
        if not all(_is_offered(found.get(k), *v) for k, v in offers.items()):
            wrong[key] = Wrong.REPORTED
        elif not all(map(_has_a_high_pin, left_over)):
            wrong[key] = Wrong.REMOVED
        elif left_over:
            wrong[key] = Wrong.PIN
    return wrong


def _count_by_kind(wrong):
    counts = collections.Counter(wrong.values())
    return [(counts[kind], f'  in which {kind.value}') for kind in Wrong]


def run(cloud, plugin, faults, seed):
    with nova_stand_in.running(time.time) as nova:
        plugins = {'service_plugins': f'qos,{plugin}'}
        cloud.reset({'DEFAULT': plugins, 'nova': nova.options})
        with Tenant(cloud) as tenant:
            # The in-tree plugin allocates no first guarantee.
            ours = plugin == 'rp_sync' and Guarantees(cloud, nova, tenant)
            return _run(cloud, ours, faults, seed)


def _run(cloud, ours, faults, seed):
    dice = random.Random(seed)
    on_galera = isinstance(cloud.plane, galera.OnGalera)
    kinds = GALERA_FAULTS if on_galera else FAULTS
    for host in fleet.names(HOSTS):
        cloud.add_hypervisor(host)
    keys = list(
        itertools.product(fleet.names(HOSTS), (agents.OVS, agents.SRIOV))
    )
    reports, injected, stop = {}, collections.Counter(), threading.Event()

    def restart_agents(some):
        reports.update({key: _random_report(dice, *key) for key in some})
        return [
            pool.submit(_send, cloud, agents.restarted(reports[k]))
            for k in some
        ]

    def come_to_rest():
        cloud.proxy.wait_until_idle(3)
        if ours:
            cloud.settle(300)

    with concurrent.futures.ThreadPoolExecutor(CHANGES_PER_FAULT + 3) as pool:
        scheduler = pool.submit(_schedule, cloud, random.Random(seed), stop)
        operator = None
        member = ours and pool.submit(
            ours.keep_changing, random.Random(seed), stop
        )
        if ours and on_galera:
            operator = pool.submit(_resync, cloud, random.Random(seed), stop)
        try:
            sent = restart_agents(keys)
            deck = []
            for _ in range(faults):
                for heartbeat in sent:
                    heartbeat.result()
                deck = deck or dice.sample(list(kinds), len(kinds))
                name = deck.pop()
                sent = restart_agents(dice.sample(keys, CHANGES_PER_FAULT))
                time.sleep(dice.uniform(0, 0.5))
                kinds[name](cloud, dice.uniform(0.5, 3))
                injected[name] += 1
            for heartbeat in sent:
                heartbeat.result()
        finally:
            stop.set()
        for _ in range(3):
            list(pool.map(lambda state: _send(cloud, state), reports.values()))
            come_to_rest()

    wrong_before_audit = _judge(cloud, reports)
    inexact_before_audit = ours.list_inexact() if ours else []
    if ours:
        cloud.audit(seconds=300)
    wrong = _judge(cloud, reports)
    not_synced = [
        key
        for key, state in reports.items()
        if not cloud.agent(state)['resources_synced']
    ]
    return Outcome(
        injected,
        scheduler.result(),
        wrong_before_audit,
        wrong,
        not_synced,
        operator.result() if operator else 0,
        member.result() if member else collections.Counter(),
        inexact_before_audit,
        ours.list_inexact() if ours else [],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--plugin', choices=('rp_sync', 'placement'), default='rp_sync'
    )
    parser.add_argument('--faults', type=int, default=100)
    parser.add_argument('--seed', type=int, default=1)
    parser.add_argument('--database', choices=DATABASES, default='galera')
    args = parser.parse_args()
    backends.collect_garbage_rarely()
    lost, on_galera = [], []
    with planes.running(DATABASES[args.database], rpc_servers=2) as cloud:
        outcome = run(cloud, args.plugin, args.faults, args.seed)
        if args.database == 'galera':
            lost = galera.find_failures_on_conflicts(cloud.log())
            on_galera = [
                (outcome.resyncs, 'resyncs requested'),
                (cloud.plane.count_conflicts(), 'certification conflicts'),
                (len(lost), '  of which failed a call or a sync'),
            ]
    print(
        f'{args.plugin}: {2 * HOSTS} agents, {outcome.allocations} allocations'
    )
    for name, count in sorted(outcome.faults.items()):
        print(f'{count:5}  {name}')
    for count, what in (
        (outcome.faults.total(), 'faults injected'),
        (len(outcome.wrong), 'agents whose tree is wrong'),
        (
            len(set(outcome.wrong) - set(outcome.not_synced)),
            '  of which say True',
        ),
        *_count_by_kind(outcome.wrong),
        (
            len(outcome.wrong_before_audit),
            'agents that were wrong before the audit',
        ),
        *_count_by_kind(outcome.wrong_before_audit),
        *(
            (count, f'changes of guarantees with the reply {status}')
            for status, count in outcome.changes.most_common()
        ),
        (len(outcome.inexact), 'servers that are not exact'),
        (len(outcome.inexact_before_audit), '  and before the audit'),
        *on_galera,
    ):
        print(f'{count:5}  {what}')
    for record in lost:
        print(record)
    return bool(outcome.wrong or outcome.inexact or lost)


if __name__ == '__main__':
    sys.exit(main())
