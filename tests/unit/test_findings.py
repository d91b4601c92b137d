"""From ports and allocations to findings, and from those to their cures."""

from neutron_rp_sync.allocations import cures, findings
from neutron_rp_sync.allocations.requests import ProviderSet
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.model.consumers import Allocation, Consumer, ConsumerType
from tests.harness.cloud import EGRESS
from tests.harness.tables import table
from tests.harness.values import nic_agent, port, reporter

CARRIERS = Carriers(
    [
        reporter(
            {'br-a': 100, 'br-b': 100},
            mappings={'physnet0': ['br-a'], 'physnet1': ['br-b']},
        ),
        nic_agent({'ens0': 9, 'ens1': 9}),
    ],
    (),
)
VIEWS = {
    view.uuid: view._replace(provider=view.provider._replace(root='root'))
    for view in CARRIERS.on_host('cmp1')
}
UUIDS = {view.key.device: uuid for uuid, view in VIEWS.items()}
PROVIDERS = ProviderSet(VIEWS, frozenset(['theirs']), CARRIERS)


def on(device, amount=5, **fields):
    return port(egress=amount, names=[UUIDS.get(device, device)], **fields)


def holding(**amounts):
    held = {
        UUIDS[name.replace('_', '-')]: {EGRESS: amount}
        for name, amount in amounts.items()
    }
    return Allocation({'root': {'VCPU': 1}, **held}, 1, 'project')


def compare(ports, held):
    pairs = findings.pair_consumer(PROVIDERS, 's', ports, held)
    return [each for each in pairs if each.differs]


def server(**fields):
    usual = {'status': 'ACTIVE', 'project_id': 'project', 'host': 'cmp1'}
    return Consumer(ConsumerType.SERVER, **usual | fields)


DIRECT = port(egress=5, vnic_type='direct')
FAILED = port(egress=5, vif_type='binding_failed', bound_trait=None)
MISSING = [on('br-a')], holding()
LEAKED = [], holding(br_a=5)
UNPLACED = [port(egress=5)], holding()
NO_SERVER = Consumer(ConsumerType.OTHER)


@table(
    {
        'equal': ([on('br-a')], holding(br_a=5), []),
        'a sum': ([on('br-a'), on('br-a', 2, id='q')], holding(br_a=7), []),
        "another service's provider": ([on('theirs')], holding(), []),
        'nothing held': (*MISSING, [('missing', 'br-a')]),
        'too little': ([on('br-a')], holding(br_a=4), [('missing', 'br-a')]),
        'too much': ([on('br-a')], holding(br_a=6), [('leaked', 'br-a')]),
        'no port': (*LEAKED, [('leaked', 'br-a')]),
        'no provider named': (*UNPLACED, [('unplaced', 'br-a')]),
        'a provider that is gone': (
            [on('gone')],
            holding(),
            [('misplaced', 'br-a')],
        ),
        'any of two NICs': ([DIRECT], holding(), [('unplaced', None)]),
        'the NIC that the allocation shows': (
            [DIRECT],
            holding(ens1=5),
            [('unplaced', 'ens1')],
        ),
        'a failed binding': ([FAILED], holding(), [('unbound', None)]),
    }
)
def test_what_is_found(ports, held, expected):
    assert [
        (each.finding, each.provider and each.provider.key.device)
        for each in compare(ports, held)
    ] == expected


@table(
    {
        'a server at rest': (MISSING, server(), True),
        'a moving one': (MISSING, server(busy='moves'), False),
        'one that is stuck': (
            MISSING,
            server(busy='x', is_stalled=True),
            True,
        ),
        "a container's port": (UNPLACED, NO_SERVER, False),
        "a flavor's bandwidth": (LEAKED, server(flavor={EGRESS: 5}), False),
        'more than that': (LEAKED, server(flavor={EGRESS: 4}), True),
        'the source of an evacuation': (
            LEAKED,
            server(evacuated_from={'cmp1'}),
            False,
        ),
    }
)
def test_what_is_a_fault(state, consumer, expected):
    (difference,) = compare(*state)
    assert findings.is_fault(difference, consumer) == expected


@table(
    {
        'a repair': (MISSING, server(), 'allocation repair s"'),
        'a leak': (LEAKED, server(), 'no guaranteed port that is bound'),
        'no server': (MISSING, NO_SERVER, 'Correct the device_id'),
        'a stranger': (LEAKED, NO_SERVER, "Unless it is another service's"),
        'no Nova': (MISSING, server(error='Down.'), 'Not verified. Down.'),
        'stuck': (MISSING, server(busy='is RESIZE'), 'reset its state'),
        'in ERROR': (MISSING, server(status='ERROR'), 'Recover it'),
        'offloaded': (
            MISSING,
            server(status='SHELVED_OFFLOADED'),
            'port unset --host p"',
        ),
        'unbound': (([FAILED], holding()), server(), 'set --host cmp1 p"'),
        'two NICs': (([DIRECT], holding()), server(), 'several NICs'),
        'a flavor': (MISSING, server(flavor={EGRESS: 1}), 'The flavor asks'),
        'no allocation at all': (
            ([on('br-a')], Allocation({})),
            server(),
            'heal_allocations --skip',
        ),
        'another host': (
            ([on('br-a')], Allocation({})),
            server(host='cmp2'),
            "The server is on 'cmp2'",
        ),
    }
)
def test_the_cure(state, consumer, words):
    (difference,) = compare(*state)
    assert words in cures.describe(difference, consumer, *state)
