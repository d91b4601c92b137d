"""A small cloud in which anything may happen, in an order that a seed fixes.

One thing runs at a time. To overlap two, the proxy holds a worker's request
while the rest of the world goes on.
"""

import contextlib
import itertools
import random
import uuid
from unittest import mock

from tests.harness import many_ports
from tests.harness.cloud import EGRESS, PROVIDERS, SYNCS
from tests.harness.proxy import LOSE_REPLY, RESET, Gate, placement_error
from tests.harness.stepped import LEASE_TIME
from tests.simulation import oracle
from tests.simulation.oracle import INVALID, Report, Reporter, hypervisor_of

HOSTS = ('cmp1', 'cmp2', 'cmp3')
BRIDGES = ('br-a', 'br-b')
PHYSNETS = ('p0', 'p1', 'p2')
AMOUNTS = (100, 100, 40, 40, 3, 0, None)
FAILURES = (RESET, LOSE_REPLY, LOSE_REPLY, placement_error(500, 'Oops'))
# No request that is held may time out: that would depend on the machine.
OPTIONS = {'rp_sync': {'request_timeout': 3600, 'reserve_withdrawn': True}}


class Hold(Gate):
    """Keeps one request from Placement, and then gives it a verdict."""

    def __init__(self, request):
        super().__init__()
        self.request = request
        self.verdict = None
        # A write whose sender has lost its lease.
        self.is_late = False

    def __call__(self, request):
        super().__call__(request)
        return self.verdict


class World:
    def __init__(self, cloud, seed, source, networks):
        """:param networks: by physnet, a kind of port for many_ports."""
        self._networks = networks
        self.ports = []
        self.cloud = cloud
        self.source = source
        self.random = random.Random(seed)
        self.trace = []
        self.faults = 0
        self.reporters = [Reporter(host, host, source.kind) for host in HOSTS]
        self.hold = None
        self.failure_rate = 0
        # Sharing gives True an excuse, so half of the runs go without.
        self._shares = self.chance(0.5)
        # Hypervisors under which the manual lets True be wrong until the
        # next audit, and those where someone else may have left capacity.
        self.excused = set()
        self.tampered = set()
        # The names of the providers that are drained.
        self.disabled = set()
        self._names = [*HOSTS, 'dpu1']
        self._starts = itertools.count(1)
        self._restore = None
        with cloud.plane.placement_db.begin() as connection:
            connection.exec_driver_sql(
                "DELETE FROM traits WHERE name LIKE 'CUSTOM%'"
            )
        for name in self._names[:-1]:
            self.add_hypervisor(name)

    def note(self, text, is_fault=False):
        self.trace.append(text)
        self.faults += is_fault

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, items):
        items = list(items)
        return self.random.choice(items) if items else None

    @property
    def existing(self):
        return [each for each in self.reporters if each.exists]

    def _make_uuid(self):
        return uuid.UUID(int=self.random.getrandbits(128), version=4)

    # Agents and chassis.

    def make_report(self, reporter, valid=False):
        def pick_hypervisor():
            if self.chance(0.7):
                return reporter.host
            if self._shares:
                return self.pick(self._names)
            return 'dpu1' if reporter.host == HOSTS[0] else reporter.host

        def pick_amount():
            broken = not valid and self.chance(0.03)
            return INVALID if broken else self.pick(AMOUNTS)

        physnets = self.random.sample(PHYSNETS, len(BRIDGES))
        bridges = {
            name: (pick_hypervisor(), physnet, pick_amount(), pick_amount())
            for name, physnet in zip(BRIDGES, physnets, strict=True)
            if self.chance(0.7)
        }
        has_rate = self.source.has_packet_rates and self.chance(0.4)
        rates = {pick_hypervisor(): self.pick(AMOUNTS)}
        return Report(bridges, rates if has_rate else {})

    def send(self, reporter, report=None, restart=False):
        if report:
            self.note(f'{reporter.name} reports {report}, {restart=}')
            reporter.report = report
            reporter.has_named |= reporter.hypervisors
        if self.source.starts(reporter, restart):
            reporter.started = next(self._starts)
        reporter.exists, reporter.vanished, reporter.dead = True, False, False
        self.source.send(reporter, restart)

    def change_report(self):
        reporter = self.pick(self.reporters)
        self.send(reporter, self.make_report(reporter), self.chance(0.6))

    def change_amounts(self):
        """The commonest change: the same bridges, with another total."""
        for reporter in self.existing:
            if reporter.alive and self.chance(0.6):
                bridges = {
                    name: (*bridge[:2], self.pick((100, 90, 40)), bridge[3])
                    for name, bridge in reporter.report.bridges.items()
                }
                self.send(reporter, Report(bridges, reporter.report.rates))

    def send_heartbeats(self, reporters=None):
        self.note('heartbeats')
        if not self.source.has_heartbeats:
            self._let_a_write_come_late()  # Time passes.
        self.source.beat(reporters or self.existing)

    def delete_agent(self, reporter=None):
        if reporter := reporter or self.pick(self.existing):
            self.note(f'{reporter.name} is deleted')
            self.source.delete(reporter)
            reporter.exists, reporter.enabled = False, True
            self.excused |= reporter.has_named
            self._let_a_write_come_late()

    def kill_or_revive(self):
        reporter = self.pick(self.existing)
        if reporter and reporter.dead:
            self.note(f'{reporter.name} is alive again')
            self.send(reporter)
        elif reporter and reporter.alive:
            self.note(f'{reporter.name} dies')
            reporter.dead = True
            self.source.kill(reporter)

    def disable_or_enable_agent(self):
        disabled = [each for each in self.existing if not each.enabled]
        if reporter := self.pick(disabled or self.existing):
            reporter.enabled = not reporter.enabled
            self.note(f'{reporter.name} is set to {reporter.enabled=}')
            self.source.set_enabled(reporter)

    def rename_bridge(self):
        reporter = self.pick(
            r for r in self.existing if r.alive and r.report.bridges
        )
        if reporter:
            bridges = dict(reporter.report.bridges)
            bridge = bridges.pop(self.pick(bridges))
            bridges[f'br-{len(self.trace)}'] = bridge
            self.send(reporter, Report(bridges, reporter.report.rates), True)

    def stop_chassis(self):
        if reporter := self.pick(self.existing):
            self.note(f'{reporter.name} vanishes')
            self.source.vanish(reporter)
        return reporter

    def rename_chassis(self):
        if len(self.reporters) < 6 and (old := self.stop_chassis()):
            name = f'chassis{len(self.reporters)}'
            self.reporters.append(new := Reporter(name, old.host, old.kind))
            self.send(new, self.make_report(new))

    def rename_host(self):
        old = self.pick(self.existing)
        root = old and self.cloud.provider(old.host)
        if not root or len(self._names) > 5:
            return
        host = f'new{len(self._names)}'
        self.note(f'{old.host} is renamed to {host}')
        self._names.append(host)
        self.cloud.placement.call(
            'PUT', f'/resource_providers/{root["uuid"]}', json={'name': host}
        )
        self.excused |= {old.host, host}
        self.reporters.append(new := Reporter(host, host, old.kind))
        self.send(new, self.make_report(new), restart=True)
        if self.chance(0.5):
            self.delete_agent(old)

    # Nova.

    def add_hypervisor(self, name=None):
        name = name or self.pick(self._names)
        if not self.cloud.provider(name):
            self.note(f'the hypervisor {name} appears')
            body = {'name': name, 'uuid': str(self._make_uuid())}
            self.cloud.placement.call('POST', '/resource_providers', json=body)
            if self.chance(0.8):
                self.cloud.add_memory(name)

    def pick_provider(self):
        """Prefer the one that a held request is about."""
        ours = {
            name: provider
            for name, provider in sorted(self.cloud.providers().items())
            if oracle.is_ours(name)
        }
        for name, provider in ours.items():
            if self.hold and provider.uuid in self.hold.request.path:
                return name, provider
        return self.pick(ours.items()) or (None, None)

    def allocate(self):
        name, provider = self.pick_provider()
        if name and (classes := sorted(oracle.open_totals(provider))):
            amount, resource_class = self.pick((2, 30)), self.pick(classes)
            self.note(f'a server takes {amount} {resource_class} of {name}')
            self._take(name, amount, resource_class)

    def _take(self, name, amount, resource_class):
        # The audit reads consumers by their UUIDs, so the seed fixes those.
        consumer = self._make_uuid()
        self.cloud.try_allocate(name, amount, resource_class, consumer)

    def bind_port(self):
        """Bind a guaranteed port, mostly with its allocation."""
        choices = [
            (reporter, name, trait)
            for reporter in self.existing
            for name, (totals, traits) in reporter.offers.items()
            for trait in traits
            if reporter.can_bind and EGRESS in totals
        ]
        reporter, name, trait = self.pick(choices) or (None, None, None)
        if provider := name and self.cloud.provider(name):
            kind = self._networks[trait.rpartition('_')[2].lower()]
            with mock.patch.object(uuid, 'uuid4', self._make_uuid):
                ((server, host, amount),) = many_ports.insert_ports(
                    self.cloud, {reporter.host: provider['uuid']}, [kind], 1
                )
            self.ports.append(oracle.Port(server, host, trait, name, amount))
            self.note(f'a port is bound on {name}')
            if self.chance(0.7):
                self.cloud.try_allocate(name, amount, EGRESS, server)

    def delete_ports(self):
        self.ports.clear()
        for network, *_ in self._networks.values():
            many_ports.delete_ports(self.cloud, network)

    def release(self):
        with self.cloud.plane.placement_db.begin() as connection:
            query = 'SELECT consumer_id FROM allocations ORDER BY id'
            consumer = self.pick(connection.exec_driver_sql(query).scalars())
        if consumer:
            self.note('a server leaves, or loses its allocation')
            self.cloud.release(consumer)

    # Operators.

    def resync(self):
        if reporter := self.pick(self.existing):
            self.note(f'resync {reporter.name}')
            path = f'{SYNCS}/{self.source.find_id(reporter)}/resync'
            self.cloud.neutron.call('PUT', path, json={})

    def disable_or_enable(self):
        name, provider = self.pick_provider()
        if self.disabled and self.chance(0.5):
            name = self.pick(sorted(self.disabled))
            provider = self.cloud.providers().get(name)
        if not provider:
            return
        disabled = name not in self.disabled
        # The API's own reads of Placement meet no fault.
        with self.cloud.proxy.injecting(None):
            reply = self.cloud.neutron.request(
                'PUT',
                f'{PROVIDERS}/{provider.uuid}',
                json={'agent_resource_provider': {'disabled': disabled}},
            )
        self.cloud.proxy.fault = self.inject
        self.note(f'{name} is set to {disabled=}: {reply.status_code}')
        assert reply.ok, reply.text
        self.disabled ^= {name}

    def add_foreign_things(self):
        name, provider = self.pick_provider()
        if name:
            self.note(f'{name} is given a trait and a class')
            self.cloud.add_trait(name, f'CUSTOM_GOLD_{len(self.trace)}')
            other = {'PCI_DEVICE': {'total': len(self.trace)}}
            self.cloud.write(name, 'inventories', provider.inventories | other)

    def edit_placement(self):
        name, provider = self.pick_provider()
        if not name:
            return
        path = f'/resource_providers/{provider.uuid}'
        edit = self.pick(('total', 'trait', 'delete', 'move'))
        self.note(f'an operator edits {name}: {edit}', is_fault=True)
        if edit == 'total':
            wrong = provider.inventories | {EGRESS: {'total': 77}}
            self.cloud.write(name, 'inventories', wrong)
        elif edit == 'trait':
            self.cloud.add_trait(name, 'CUSTOM_PHYSNET_WRONG')
        elif edit == 'delete':
            self.cloud.placement.request('DELETE', path)
        elif parent := self.cloud.provider(self.pick(self._names)):
            self.cloud.update_provider(
                name, parent_provider_uuid=parent['uuid']
            )
        self._tamper([hypervisor_of(name)])

    def restore_placement(self):
        """Take a backup, and restore it the next time."""
        if not self._restore:
            self.note('Placement is backed up')
            self._restore = self.cloud.save('placement')
            return
        self.note('Placement is restored', is_fault=True)
        before = self.cloud.providers()
        self._restore()
        self._restore = None
        self._tamper(self._names)
        # On a busy cloud, generations soon reach their old values again.
        for name, provider in sorted(self.cloud.providers().items()):
            old = before.get(name, provider)
            classes = sorted(oracle.open_totals(provider))
            if classes and old.generation - provider.generation < 4:
                for _ in range(provider.generation, old.generation):
                    self._take(name, 1, classes[0])

    def _tamper(self, hypervisors):
        self.excused.update(hypervisors)
        self.tampered.update(hypervisors)

    # Neutron, and the way to Placement.

    def audit(self):
        self.note('the audit is due')
        self.cloud.audit(settle=False)

    def run_pass(self):
        self.note('a pass looks for dead agents')
        self._let_a_write_come_late()  # Time passes.
        self.source.run_pass()

    def kill_neutron(self):
        self.note('Neutron is killed', is_fault=True)
        self.cloud.restart(OPTIONS)
        self.end_hold(self.pick((RESET, LOSE_REPLY)))
        self.cloud.tick(LEASE_TIME + 1)

    def lose_lease(self):
        if self.hold:
            self.note('the leases run out', is_fault=True)
            self._let_a_write_come_late()
            self.cloud.tick(LEASE_TIME + 1)

    def _let_a_write_come_late(self):
        if self.hold and self.hold.request.is_write:
            self.hold.is_late = True

    def end_hold(self, verdict=None):
        if hold := self.hold:
            self.note(f'the held request goes on: {verdict}')
            self.hold, hold.verdict = None, verdict
            if hold.is_late:
                self._tamper(self._names)
            hold.open()
            self.cloud.workers.run(until=lambda: True)

    def inject(self, request):
        """Decide the fate of a request. It runs on the proxy's thread."""
        # A hint's listing has no id. It runs beside its worker, unordered.
        if request.global_request_id is None:
            return None
        what = f'{request.method} {request.path} {request.body.decode()}'
        if self.chance(self.failure_rate):
            verdict = self.pick(FAILURES)
            self.note(f'  {what}: {str(verdict)[:20]}', is_fault=True)
            return verdict
        may_hold = not self.hold and self.failure_rate < 0.5
        if may_hold and self.chance(0.15 if request.is_write else 0.08):
            self.note(f'  {what}: held', is_fault=True)
            self.hold = Hold(request)
            return self.hold(request)
        self.note(f'  {what}')
        return None

    @contextlib.contextmanager
    def calm(self):
        """Let no request fail, and end the one that is held."""
        self.cloud.proxy.fault = self._note_request
        self.end_hold()
        yield
        self.cloud.proxy.fault = self.inject

    def _note_request(self, request):
        if request.global_request_id:
            self.note(f'  {request.method} {request.path} {request.body}')
