"""One run of the world, with the oracle's checks at every step."""

from tests.harness.proxy import writes
from tests.harness.stepped import LEASE_TIME
from tests.simulation import oracle, sources
from tests.simulation.oracle import hypervisor_of
from tests.simulation.world import World

STEPS = 40
WEIGHTS = {
    World.change_report: 10,
    World.change_amounts: 6,
    World.send_heartbeats: 4,
    World.allocate: 3,
    World.add_foreign_things: 1,
    World.audit: 2,
    World.release: 2,
    World.resync: 1,
    World.disable_or_enable: 2,
    World.kill_neutron: 1,
    World.delete_agent: 1,
    World.add_hypervisor: 1,
    World.rename_host: 0.5,
    World.kill_or_revive: 5,
    World.run_pass: 6,
    World.bind_port: 4,
    World.rename_bridge: 1.5,
}
WHILE_HELD = {
    World.end_hold: 25,
    World.add_foreign_things: 12,
    World.lose_lease: 4,
    World.kill_neutron: 3,
}
# The share of requests that fail, drawn anew for each step.
OUTAGE = 0.85
FAILURE_RATES = (0, 0, 0, 0.1, 0.3, OUTAGE)
OF_AGENTS = {World.disable_or_enable_agent: 2}
OF_CHASSIS = {World.stop_chassis: 3, World.rename_chassis: 1.5}
# Half of the runs go without these, and so have fewer excuses for True.
TAMPERING = {
    World.edit_placement: 3,
    World.restore_placement: 8,
}
# These let the plugin run. Every other step is someone else's doing.
OURS = (
    World.send_heartbeats,
    World.end_hold,
    World.audit,
    World.run_pass,
    World.lose_lease,
    World.kill_neutron,
)


class Episode:
    def __init__(self, world):
        self.world = world
        self.cloud = world.cloud
        self._foreign = oracle.foreign_things(self.cloud.providers())
        self._faults = 0
        self._promised = False

    def run(self):
        world = self.world
        weights = WEIGHTS | (TAMPERING if world.chance(0.5) else {})
        is_ovn = isinstance(world.source, sources.Chassis)
        weights |= OF_CHASSIS if is_ovn else OF_AGENTS
        self.cloud.proxy.fault = world.inject
        try:
            for _ in range(STEPS):
                self._step(weights | (WHILE_HELD if world.hold else {}))
            self._end()
        finally:
            self.cloud.proxy.fault = None
            world.end_hold()
            world.delete_ports()

    def _step(self, weights):
        world = self.world
        world.failure_rate = world.pick(FAILURE_RATES)
        (step,) = world.random.choices(list(weights), list(weights.values()))
        step(world)
        self._check(by_us=step in OURS)
        if step is World.run_pass:
            self._check_closings()
        if world.chance(0.85):
            self._work()
            if world.failure_rate == OUTAGE:
                self._retry(world.random.randrange(80))
            world.failure_rate = world.pick(FAILURE_RATES[:-1])
            self._retry(1)
        if world.chance(0.3 if step is World.restore_placement else 0.02):
            self._audit_in_calm()

    def _work(self):
        """Run the queued work, with a check after each attempt."""
        workers = self.cloud.workers
        for _ in range(1000):
            if not workers.queued:
                return
            workers.start(workers.queued.popleft())
            self._check()
        raise AssertionError('the workers wake each other for ever')

    def _retry(self, times):
        world = self.world
        for _ in range(times):
            verdicts = world.source.read_verdicts()
            failed = [
                e
                for e in world.existing
                if verdicts[e.name] == 0
                and (e.alive or not world.source.has_heartbeats)
            ]
            if not failed:
                return
            world.send_heartbeats(failed)
            self._work()

    def _audit_in_calm(self):
        """One audit that meets no fault must end every excuse."""
        world = self.world
        world.note('all is calm')
        with world.calm():
            self.cloud.tick(LEASE_TIME + 1)
            self._work()
            world.run_pass()
            self._work()
            world.audit()
            self._work()
            assert not self.cloud.owed()
            world.excused.clear()
            self._check()
            self._check_closings()
            self._check_what_is_open()

    def _end(self):
        """Mend the configuration. Heartbeats and audits must do the rest."""
        world = self.world
        with world.calm():
            for reporter in world.existing:
                if oracle.INVALID in str(reporter.report):
                    world.send(reporter, world.make_report(reporter, True))
                for hypervisor in sorted(reporter.hypervisors):
                    world.add_hypervisor(hypervisor)
            self._check(by_us=False)
            world.send_heartbeats()
        self._audit_in_calm()
        world.delete_ports()
        self._promised = False
        with world.calm():
            world.audit()
            self.cloud.work()
        with world.calm():
            self._check_the_whole_tree()
            with self.cloud.proxy.recording() as requests:
                world.audit()
                world.resync()
                self._work()
            assert writes(requests) == [], 'Placement was not at rest'

    def _check(self, by_us=True):
        providers = self.cloud.providers()
        foreign = oracle.foreign_things(providers)
        assert foreign == self._foreign or not by_us, foreign ^ self._foreign
        self._foreign = foreign

        world, verdicts = self.world, self.world.source.read_verdicts()
        self._promised |= bool(world.ports)
        closed = world.source.list_closed()
        for reporter in world.reporters:
            reporter.closed = reporter.name in closed
        for name in world.source.list_requested():
            assert not verdicts[name], f'{name} is True, and a sync is owed'
        # One agent's write reaches the others' verdicts by a recheck, which
        # may be waiting, or may have met a fault.
        shared = self._find_shared()
        if world.faults > self._faults or world.hold:
            world.excused |= shared
        self._faults = world.faults
        excused = world.excused | (shared if self.cloud.owed() else set())
        for reporter in world.existing:
            if verdicts[reporter.name]:
                self._check_true(reporter, providers, verdicts, excused)

    def _check_closings(self):
        """After a pass, closed means that no port binds, brakes aside."""
        reporters = self.world.existing
        braked = not any(each.can_bind for each in reporters)
        for each in reporters:
            if each.can_bind:
                assert not each.closed, f'{each.name} is not reopened'
            elif not (braked and each.enabled):
                assert each.closed, f'{each.name} is not closed'

    def _check_what_is_open(self):
        """After an audit, no more is open than binds, and than is left."""
        world, providers = self.world, self.cloud.providers()
        verdicts = world.source.read_verdicts()
        binding = [each for each in world.existing if each.can_bind]
        if not binding:
            return
        winners = oracle.winners(binding)
        # One that has failed may keep its old capacity.
        frozen = {
            hypervisor
            for each in binding
            if not verdicts[each.name]
            for hypervisor in (each.host, *each.has_named)
        }
        open_names = winners.keys() - world.disabled
        for name, provider in providers.items():
            if (
                oracle.is_ours(name)
                and name not in open_names
                and hypervisor_of(name) not in frozen
            ):
                oracle.check_withdrawn(name, provider)
        ports = [
            p for p in world.ports if hypervisor_of(p.named) not in frozen
        ]
        for reporter in binding:
            if verdicts[reporter.name]:
                oracle.check_promises(providers, reporter, ports, open_names)

    def _find_shared(self):
        named = [h for each in self.world.reporters for h in each.has_named]
        named += [
            each.host
            for each in self.world.reporters
            if each.host not in each.has_named
        ]
        return {name for name in named if named.count(name) > 1}

    def _check_true(self, reporter, providers, verdicts, excused):
        for name in reporter.offers:
            if hypervisor_of(name) not in excused and not self._yields(
                reporter, name, verdicts
            ):
                self._check_offer(providers, name, reporter)
        # An agent that has failed may be holding its old capacity.
        held = {
            hypervisor
            for each in self.world.existing
            if not verdicts[each.name]
            for hypervisor in (each.host, *each.has_named)
        }
        for name, provider in self._list_unreported(providers):
            if hypervisor_of(name) in reporter.has_named - excused - held:
                oracle.check_withdrawn(name, provider)

    def _check_offer(self, providers, name, reporter):
        closed = reporter.closed or name in self.world.disabled
        oracle.check_offer(
            providers, name, *reporter.offers[name], closed, self._promised
        )

    def _yields(self, reporter, name, verdicts):
        """What is closed leaves a provider to another, and does not fail."""
        return (reporter.closed or name in self.world.disabled) and any(
            each is not reporter
            and (
                oracle.winners([each, reporter])[name] is each
                or (
                    not verdicts[each.name]
                    and hypervisor_of(name) in each.has_named
                )
            )
            for each in self.world.existing
        )

    def _list_unreported(self, providers):
        """Leave out the orphans, which are only closed."""
        world = self.world
        reported = oracle.winners(world.existing)
        with_capacity = {hypervisor_of(name) for name in reported}
        searched = with_capacity | {each.host for each in world.existing}
        abandoned = world.tampered.union(
            *(each.has_named for each in world.reporters if not each.exists)
        )
        return [
            (name, provider)
            for name, provider in providers.items()
            if oracle.is_ours(name)
            and name not in reported
            and (
                hypervisor_of(name) not in abandoned - searched
                or provider.root in with_capacity
            )
        ]

    def _check_the_whole_tree(self):
        world, providers = self.world, self.cloud.providers()
        winners = oracle.winners(world.existing)
        for name, winner in winners.items():
            self._check_offer(providers, name, winner)
            oracle.check_pins(name, providers[name], winner.offers[name][0])
        for name, provider in self._list_unreported(providers):
            oracle.check_withdrawn(name, provider)
            oracle.check_pins(name, provider)
        assert world.source.read_verdicts() == {
            reporter.name: all(
                winners[name].offers[name] == offer
                or name in world.disabled
                or reporter.closed
                for name, offer in reporter.offers.items()
            )
            for reporter in world.existing
        }
