"""Reports, allocations, edits and faults in any order, against a model."""

import itertools

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import EGRESS, INGRESS, PACKETS
from tests.harness.proxy import LOSE_REPLY, RESET, placement_error, writes

HYPERVISORS = ('cmp1', 'dpu1')
BRIDGES = ('br-a', 'br-b', 'br-c')
TOTALS = st.sampled_from([100, 40, 3, 0, None])
REPORTS = st.fixed_dictionaries(
    {
        'bridges': st.dictionaries(
            st.sampled_from(BRIDGES),
            st.tuples(st.sampled_from(HYPERVISORS), TOTALS, TOTALS),
            min_size=1,
        ),
        'physnets': st.permutations(['p0', 'p1', 'p2']),
        'rates': st.dictionaries(st.sampled_from(HYPERVISORS), TOTALS),
    }
)
FAULTS = st.none() | st.tuples(
    st.integers(1, 15),
    st.sampled_from([RESET, LOSE_REPLY, placement_error(500, 'Oops')]),
)
PICKS = st.integers(0, 20)


def heartbeat(bridges, physnets, rates):
    configurations = {
        'bridge_mappings': dict(zip(physnets, BRIDGES, strict=True)),
        'resource_provider_hypervisors': {k: v[0] for k, v in bridges.items()},
        'resource_provider_bandwidths': {
            k: {'egress': v[1], 'ingress': v[2]} for k, v in bridges.items()
        },
        'resource_provider_packet_processing_without_direction': {
            k: {'any': v} for k, v in rates.items()
        },
    }
    return agents.state('cmp1', agents.OVS, 'agent', configurations)


def expected(bridges, physnets, rates):
    """Say, without the product's code, what each provider must offer."""
    offers = {
        f'{k}:{agents.OVS}': ({PACKETS: v}, None) for k, v in rates.items()
    }
    for name, (hypervisor, egress, ingress) in bridges.items():
        trait = f'CUSTOM_PHYSNET_{physnets[BRIDGES.index(name)].upper()}'
        totals = {EGRESS: egress, INGRESS: ingress}
        offers[f'{hypervisor}:{agents.OVS}:{name}'] = totals, trait
    return {
        name: ({k: v for k, v in totals.items() if v}, trait)
        for name, (totals, trait) in offers.items()
        if any(totals.values())
    }


class Machine(stateful.RuleBasedStateMachine):
    def __init__(self, cloud):
        super().__init__()
        self.cloud = cloud
        cloud.reset()
        for name in HYPERVISORS:
            cloud.add_hypervisor(name)
        self.newest = None
        self.allocations = {}
        self.gilded = set()
        self.edited = False

    def pick(self, number):
        names = sorted(self.cloud.tree())
        return names[number % len(names)] if names else None

    def failing(self, fault):
        number, verdict = fault or (0, None)
        counter = itertools.count(1)
        return self.cloud.proxy.injecting(
            lambda request: verdict if next(counter) == number else None
        )

    @stateful.initialize(report=REPORTS, fault=FAULTS)
    def start(self, report, fault):
        self.report(report, True, fault)

    @stateful.rule(report=REPORTS, restart=st.booleans(), fault=FAULTS)
    def report(self, report, restart, fault):
        self.newest = report
        with self.failing(fault):
            sync = self.cloud.report(
                {**heartbeat(**report), 'start_flag': restart}
            )
        if sync['resources_synced'] and not self.edited:
            self.assert_placement_is_right()

    @stateful.rule(fault=FAULTS)
    def beat(self, fault):
        self.report(self.newest, False, fault)

    @stateful.rule(fault=FAULTS)
    def resync(self, fault):
        with self.failing(fault):
            sync = self.cloud.resync(heartbeat(**self.newest))
        if sync['resources_synced']:
            self.edited = False
            self.assert_placement_is_right()

    @stateful.rule(number=PICKS, amount=st.sampled_from([2, 30]))
    def allocate(self, number, amount):
        offers = sorted(
            (name, resource_class)
            for name, totals in self.cloud.capacity().items()
            for resource_class in totals
        )
        if offers:
            name, resource_class = offers[number % len(offers)]
            if consumer := self.cloud.try_allocate(
                name, amount, resource_class
            ):
                self.allocations[consumer] = name, resource_class, amount

    @stateful.precondition(lambda self: self.allocations)
    @stateful.rule()
    def release(self):
        consumer = next(iter(self.allocations))
        self.cloud.release(consumer)
        del self.allocations[consumer]
        self.edited = True  # A pin is lowered only by the next audit.

    @stateful.rule(number=PICKS)
    def add_foreign_trait(self, number):
        if name := self.pick(number):
            self.cloud.add_trait(name, 'CUSTOM_GOLD')
            self.gilded.add(name)

    @stateful.rule(number=PICKS)
    def edit(self, number):
        if name := self.pick(number):
            self.edited = True
            self.cloud.add_trait(name, 'CUSTOM_PHYSNET_WRONG')
            wrong = {
                k: {'total': 77} for k in [*self.cloud.totals(name), EGRESS]
            }
            self.cloud.write(name, 'inventories', wrong)

    @stateful.rule(number=PICKS)
    def lose_provider(self, number):
        if name := self.pick(number):
            path = f'/resource_providers/{self.cloud.provider(name)["uuid"]}'
            if self.cloud.placement.request('DELETE', path).ok:
                self.edited = True
                self.gilded.discard(name)

    def assert_placement_is_right(self):
        offers = expected(**self.newest)
        totals = {name: dict(offer[0]) for name, offer in offers.items()}
        for name, resource_class, amount in self.allocations.values():
            if resource_class not in offers.get(name, [()])[0]:
                pins = totals.setdefault(name, {})
                pins[resource_class] = pins.get(resource_class, 0) + amount
        assert self.cloud.capacity() == totals

        tree = self.cloud.tree()
        for name in totals:
            trait = offers.get(name, (None, None))[1]
            physnets = [t for t in tree[name]['traits'] if 'PHYSNET' in t]
            # A pin keeps the traits that it had.
            if name in offers:
                assert physnets == ([trait] if trait else [])
            assert tree[name]['parent'] == name.rpartition(':')[0]
        for name in self.gilded:
            assert 'CUSTOM_GOLD' in tree[name]['traits']
        for consumer, (
            name,
            resource_class,
            amount,
        ) in self.allocations.items():
            held = self.cloud.read(name, 'allocations')[consumer]
            assert held['resources'] == {resource_class: amount}

    def teardown(self):
        if self.newest is None:
            return
        state = heartbeat(**self.newest)
        assert self.cloud.resync(state)['resources_synced'] is True
        self.assert_placement_is_right()
        with self.cloud.proxy.recording() as requests:
            self.cloud.resync(state)
        assert writes(requests) == []


def test_placement_ends_equal_to_the_newest_report(cloud, request):
    stateful.run_state_machine_as_test(
        lambda: Machine(cloud),
        settings=hypothesis.settings(
            max_examples=request.config.getoption('examples'),
            stateful_step_count=14,
            suppress_health_check=list(hypothesis.HealthCheck),
            phases=[hypothesis.Phase.generate],
        ),
    )
