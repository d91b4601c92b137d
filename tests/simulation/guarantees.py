"""Guarantees change while servers move, requests fail and Neutron dies.

Between any two steps of an update, other things may happen: a rival update, a
boot that takes all the room, Nova's next step, or the periodic workers.
"""

import contextlib
import contextvars
import random
import threading

import pytest
from neutron_lib import context, exceptions
from neutron_lib.callbacks import events, priority_group, registry, resources
from neutron_lib.callbacks import exceptions as callback_exceptions
from neutron_lib.plugins import directory

from neutron_rp_sync import service, session
from neutron_rp_sync.db import engine
from neutron_rp_sync.sandbox import agents
from tests.harness.allocations import findings, waiting
from tests.harness.cloud import EGRESS
from tests.harness.proxy import LOSE_REPLY, RESET, Reply
from tests.harness.stepped import LEASE_TIME
from tests.harness.workers import Killed
from tests.simulation.compute import HOSTS, Compute

STEPS = 30
CAPACITY = 100
AMOUNTS = (5, 20, 35, 60)
OPTIONS = {'rp_sync': {'request_timeout': 3600, 'reserve_withdrawn': True}}
OUTAGE = 0.95


class Stock:
    """The networks, policies and ports that every run reuses."""

    def __init__(self, tenant):
        self.networks = [tenant.network(), tenant.network()]
        self.policies = {tenant.policy(egress=n): n for n in AMOUNTS}
        self.ports = [
            tenant.port(fields={'network_id': network})
            for network in 3 * self.networks
        ]


class Run:
    def __init__(self, cloud, nova, stock, seed):
        self.cloud, self.nova, self.stock = cloud, nova, stock
        self.random = random.Random(seed)
        self.trace, self.faults = [], 0
        self._failure_rate = 0
        # What to do at each coming step of the update that is under way.
        self._between = []
        # By port, the device_id that a member has given it.
        self._forged = {}
        # The allocations of boots whose ports are never bound.
        self._boots = []
        # Each write of the plugin that would free what a port uses.
        self._harmful = []
        cloud.reset(OPTIONS)
        for collection in (nova.servers, nova.actions, nova.migrations):
            collection.clear()
        for host in HOSTS:
            cloud.add_hypervisor(host)
            cloud.add_memory(host)
            cloud.report(agents.ovs(host, {'br-a': CAPACITY}))
        for policy, amount in stock.policies.items():
            cloud.sql(
                'UPDATE qos_minimum_bandwidth_rules SET min_kbps = :amount '
                'WHERE qos_policy_id = :policy',
                amount=amount,
                policy=policy,
            )
        self.compute = compute = Compute(cloud, nova, self.random)
        guests = [compute.add_guest(host) for host in ('cmp1', 'cmp1', 'cmp2')]
        for port in stock.ports:
            compute.bind(port)
        for guest, port in zip(2 * guests, stock.ports[:4], strict=False):
            list(compute.attach(guest, port))

    def play(self):
        weights = {
            self.update_port: 10,
            self.update_network: 2,
            self.update_rule: 2,
            self.begin_operation: 4,
            self.advance_nova: 5,
            self.forge: 2,
            self.let_time_pass: 2,
            self.audit_twice: 1.5,
        }
        with self._watching():
            for _ in range(STEPS):
                self._failure_rate = self.random.choice([0, 0, 0, 0.15])
                (step,) = self.random.choices([*weights], [*weights.values()])
                step()
                self.cloud.work()
                self._sit_out_an_outage()
                while self._boots and self.random.random() < 0.8:
                    self.cloud.release(self._boots.pop())
                self._check_nothing_in_use_is_freed()
            self._end()

    def note(self, text, is_fault=False):
        self.trace.append(text)
        self.faults += is_fault

    # Members and operators.

    def update_port(self, guest=None):
        plugged = guest.ports if guest else self._plugged()
        port = self._pick([p for p in self.stock.ports if p in plugged])
        port = port or self.stock.ports[0]
        policy = self.random.choice([None, *self.stock.policies])
        number = self.stock.ports.index(port)
        self.note(f'port {number} gets {self.stock.policies.get(policy)}')
        had, was_exact = (
            self.compute.read_requests()[port][1],
            self._is_exact(),
        )
        body = {'port': {'qos_policy_id': policy}}
        self._call(directory.get_plugin().update_port, port, body, port=port)
        owner = self._plugged().get(port)
        if owner and was_exact and self.compute.read_requests()[port][1] > had:
            load = self._measure_load(owner.host)
            assert load <= CAPACITY, f'{owner.host} is oversold, with {load}'

    def update_network(self):
        policy = self.random.choice([None, *self.stock.policies])
        self.note(f'a network gets {self.stock.policies.get(policy)}')
        body = {'network': {'qos_policy_id': policy}}
        network = self._pick(self.stock.networks)
        self._call(directory.get_plugin().update_network, network, body)

    def update_rule(self):
        policy, amount = self._pick(self.stock.policies), self._pick(AMOUNTS)
        self.note(
            f'the rule of {self.stock.policies[policy]} becomes {amount}'
        )
        ((rule,),) = self.cloud.sql(
            'SELECT id FROM qos_minimum_bandwidth_rules '
            'WHERE qos_policy_id = :id',
            id=policy,
        )
        qos = directory.get_plugin('QOS')
        body = {'minimum_bandwidth_rule': {'min_kbps': amount}}
        self._call(
            qos.update_policy_minimum_bandwidth_rule, rule, policy, body
        )

    def forge(self):
        idle = [g for g in self.compute.guests if not g.operation]
        port = self._pick(
            [p for p in self.stock.ports if self._plugged().get(p) in idle]
        )
        if port:
            device = self._pick(['', *(guest.id for guest in idle)])
            if port in self._forged:
                device = self._plugged()[port].id
            self.note('a member edits a device_id', is_fault=True)
            self._set_device(port, device)

    def _set_device(self, port, device):
        body = {'port': {'device_id': device}}
        directory.get_plugin().update_port(
            context.get_admin_context(), port, body
        )
        self._forged[port] = device
        if device == self._plugged()[port].id:
            del self._forged[port]

    def _call(self, method, *arguments, port=None):
        """Make an update, with other things happening between its steps."""
        guest = self._plugged().get(port)
        others = [self.boot, self.boot, self.kill, self.advance_nova]
        others += [self.begin_outage]
        others += [self.let_time_pass, lambda: self.update_port(guest)]
        is_outer = not self._between
        if is_outer:
            self._between = [None]
            for _ in range(self.random.choice([0, 1, 1, 2])):
                self._between += [None] * self.random.randrange(9)
                self._between.append(self.random.sample(others, 2))
            self._between.append(None)
        try:
            method(context.get_admin_context(), *arguments)
        except callback_exceptions.CallbackFailure as failure:
            (error,) = failure.inner_exceptions
            self._note_refusal(error)
        except exceptions.NeutronException as error:
            self._note_refusal(error)
        except Killed:
            assert is_outer
        finally:
            thread = threading.current_thread()
            if is_outer:
                self._between = []
                if vars(thread).pop('killed', False):
                    self.cloud.restart(OPTIONS)

    def _note_refusal(self, error):
        assert type(error).__name__.startswith('Guarantee'), error
        self.note(f'  {type(error).__name__}')

    def _step_of_update(self, *args, **options):
        if threading.current_thread() is not threading.main_thread():
            return
        # Its last entry stays, to show that an update is under way.
        steps = self._between.pop(0) if len(self._between) > 1 else None
        rest, self._between = self._between, self._between[-1:]
        for step in steps or ():
            # SQLite has one writer, so inside a transaction only Neutron dies.
            is_dead = getattr(threading.current_thread(), 'killed', False)
            if step == self.kill or not (is_dead or engine._joined.get()):
                contextvars.Context().run(step)
        self._between = rest

    # Nova.

    def begin_operation(self):
        involved = {
            *self._forged.values(),
            *(self._plugged()[p].id for p in self._forged),
        }
        guests = self.compute.guests
        guest = self._pick(
            [g for g in guests if not g.operation and g.id not in involved]
        )
        if not guest:
            return
        port = self._pick(self.stock.ports)
        if port in guest.ports:
            guest.operation = self.compute.detach(guest, port)
        elif any(port in each.awaited for each in guests):
            guest.operation = self.compute.resize(guest)
        else:
            guest.operation = self.compute.attach(guest, port)
        self.advance_nova(guest)

    def advance_nova(self, guest=None):
        busy = [each for each in self.compute.guests if each.operation]
        if guest := guest or self._pick(busy):
            number = self.compute.guests.index(guest)
            self.note(f'server {number} goes on to {guest.operation.__name__}')
            if next(guest.operation, 'done'):
                guest.operation = None

    def boot(self):
        """Take all the room that Placement still offers on each host."""
        for host in HOSTS:
            name = f'{host}:{agents.OVS}:br-a'
            provider = self.cloud.providers()[name]
            free = CAPACITY - provider.inventories[EGRESS]['reserved']
            if (free := free - provider.used().get(EGRESS, 0)) > 0:
                self.note(f'  a boot takes {free} on {host}')
                self._boots.append(self.compute.make_uuid())
                self.nova.add_server(host, id=self._boots[-1], status='BUILD')
                assert self.compute.allocate(self._boots[-1], host, free)

    # Neutron.

    def kill(self):
        self.note('  Neutron is killed', is_fault=True)
        self.cloud.kill()
        threading.current_thread().killed = True

    def begin_outage(self):
        self.note('  an outage begins')
        self._failure_rate = OUTAGE

    def _sit_out_an_outage(self):
        for _ in range(self.random.randrange(120)):
            if self._failure_rate == OUTAGE and waiting(self.cloud):
                self.let_time_pass()

    def let_time_pass(self):
        seconds = self.random.choice([16, 45, LEASE_TIME + 1])
        self.note(f'{seconds} seconds pass')
        self._stay_young()
        self.cloud.tick(seconds)
        self.cloud.work()

    def audit_twice(self):
        for _ in range(2):
            self.note('an audit')
            self.cloud.audit(settle=False)
            self.cloud.work()

    def _stay_young(self):
        """Keep the agents alive, and Nova's actions from looking stale."""
        for host in HOSTS:
            self.cloud.sql(
                'UPDATE agents SET heartbeat_timestamp = :never '
                'WHERE host = :host',
                never='2999-01-01 00:00:00',
                host=host,
            )
        for actions in self.nova.actions.values():
            actions[:] = [
                a for a in actions if not a['events'][0]['finish_time']
            ]
            for action in actions:
                action['start_time'] = self.nova.timestamp()

    def _inject(self, request):
        if self.random.random() < self._failure_rate:
            self.note(f'  {request.method} {request.path[:14]} fails', True)
            return self.random.choice([RESET, LOSE_REPLY, Reply(503)])
        return None

    def _inject_and_judge(self, request):
        if request.path in ('/reshaper', '/allocations'):
            self._judge(request)
        return self._inject(request)

    @contextlib.contextmanager
    def _watching(self):
        send = session.ServiceSession.request

        def step_then_send(*args, **options):
            self._step_of_update()
            if getattr(threading.current_thread(), 'killed', False):
                raise Killed
            return send(*args, **options)

        def step(*args, **options):
            self._step_of_update()

        late = priority_group.PRIORITY_DEFAULT + 5
        for event in (events.BEFORE_UPDATE, events.AFTER_UPDATE):
            registry.subscribe(step, resources.PORT, event, late)
        try:
            with (
                pytest.MonkeyPatch.context() as patch,
                self.cloud.proxy.injecting(self._inject_and_judge),
                self.nova.proxy.injecting(self._inject),
            ):
                patch.setattr(
                    session.ServiceSession, 'request', step_then_send
                )
                # No timeout may depend on the speed of the machine.
                patch.setattr(service, '_PATIENCE', 3600)
                self.cloud.restart(OPTIONS)
                yield
        finally:
            registry.unsubscribe_all(step)

    # The oracle.

    def _judge(self, request):
        """Note a write that would take away what a port uses."""
        body = request.json
        if request.path == '/reshaper':
            body = body['allocations'] or {}
        held, requests = self.compute.read_held(), self.compute.read_requests()
        for guest in self.compute.guests:
            if guest.id in body:
                on_bridge = body[guest.id]['allocations'].get(
                    self.compute.bridges[guest.host], {}
                )
                new = on_bridge.get('resources', {}).get(EGRESS, 0)
                used = sum(requests[port][1] for port in guest.awaited)
                if new < min(used, held.get((guest.id, guest.host), 0)):
                    self._harmful.append((request, new, used))

    def _check_nothing_in_use_is_freed(self):
        for request, new, used in self._harmful:
            assert request.status != 204, (
                f'{used} is in use, and freed to {new}'
            )

    def _measure_load(self, host):
        """Sum what is promised on a host, or held for a server on its way."""
        requests, held = self.compute.read_requests(), self.compute.read_held()
        promised = sum(
            requests[port][1]
            for port, guest in self._plugged().items()
            if guest.host == host
        )
        return promised + sum(
            held.get((boot, host), 0) for boot in self._boots
        )

    def _is_exact(self):
        requests, held = self.compute.read_requests(), self.compute.read_held()
        return all(
            held.get((guest.id, guest.host), 0)
            == sum(requests[port][1] for port in guest.ports)
            for guest in self.compute.guests
        )

    def _end(self):
        self.note('all is calm')
        self._failure_rate = 0
        for guest in self.compute.guests:
            while guest.operation:
                self.advance_nova(guest)
        for port in list(self._forged):
            self._set_device(port, self._plugged()[port].id)
        for boot in self._boots:
            self.cloud.release(boot)
        # A network's policy may have lost a race with a boot or a migration.
        for host in HOSTS:
            self.cloud.heartbeat(agents.ovs(host, {'br-a': 10 * CAPACITY}))
        self.cloud.tick(LEASE_TIME + 1)
        self.cloud.settle()
        for _ in range(2):
            self.cloud.audit()
        self._check_nothing_in_use_is_freed()
        requests, held = self.compute.read_requests(), self.compute.read_held()
        wanted = {
            (guest.id, guest.host): sum(requests[p][1] for p in guest.ports)
            for guest in self.compute.guests
        }
        assert held == {k: v for k, v in wanted.items() if v}, (
            f'not exact: {held}, for {wanted}. {findings(self.cloud)}'
        )
        for port, guest in self._plugged().items():
            group, _ = requests[port]
            named = {group: self.compute.bridges[guest.host]} if group else {}
            assert self.compute.read_named(port) == named, 'a wrong profile'

    def _plugged(self):
        return {p: guest for guest in self.compute.guests for p in guest.ports}

    def _pick(self, items):
        return self.random.choice(list(items)) if items else None
