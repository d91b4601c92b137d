"""What a settle makes of a server's ports, and how its requests merge."""

from neutron_rp_sync.allocations import shares
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.model.consumers import Allocation
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.queue.settle_request import SettleRequest, Side
from tests.harness.cloud import EGRESS, PACKETS
from tests.harness.tables import table
from tests.harness.values import (
    AGENT,
    BR_A,
    OVS,
    SRIOV,
    nic_agent,
    port,
    reporter,
)

BRIDGE, RATE = OVS.provider_uuid(*BR_A), OVS.provider_uuid(*AGENT)
NIC = SRIOV.provider_uuid(*ProviderKey('cmp1', 'ens1'))
CARRIERS = Carriers(
    [reporter({'br-a': 100}, rate=100), nic_agent({'ens0': 9, 'ens1': 9})], ()
)


def allocation(held, project='project'):
    return Allocation({'root': {'VCPU': 1}, **held}, 1, project)


def egress(amount, provider=BRIDGE):
    return {provider: {EGRESS: amount}}


def placed(amount, **fields):
    return port(egress=amount, names=[BRIDGE], **fields)


def side_of(before, after, held):
    return shares.make_side(
        CARRIERS, before, {after.id: after}, held, lambda uuid: 'root'
    )


@table(
    {
        'a first guarantee': ([port(egress=0)], port(egress=5), {}, egress(5)),
        'a swap': ([placed(5)], placed(8), egress(5), egress(8)),
        'none': ([placed(5)], placed(0), egress(5), {BRIDGE: {}}),
        "a flavor's stays": ([placed(5)], placed(1), egress(8), egress(4)),
        'a lost one returns': ([placed(5)], placed(6), {}, egress(6)),
        'beside another port': (
            [placed(5), placed(2, id='q')],
            placed(1),
            egress(7),
            egress(3),
        ),
        'a packet rate goes to the agent': (
            [placed(5)],
            placed(5, packets=3),
            egress(5),
            {**egress(5), RATE: {PACKETS: 3}},
        ),
        "another service's provider": (
            [port(egress=5, names=['theirs'])],
            port(egress=6, names=['theirs']),
            egress(5, 'theirs'),
            egress(6, 'theirs'),
        ),
        'the NIC that the server has': (
            [port(egress=0, vnic_type='direct')],
            port(egress=2, vnic_type='direct'),
            egress(1, NIC),
            egress(3, NIC),
        ),
    }
)
def test_what_is_wanted(before, after, held, wanted):
    side, ports = side_of(before, after, held), [after, *before[1:]]
    assert shares.find_wanted(side, ports, allocation(held), True) == wanted


def test_a_port_on_any_of_two_nics_has_no_home():
    before, after = (port(egress=n, vnic_type='direct') for n in (0, 2))
    assert side_of([before], after, {}) is None


def test_what_is_no_server_gets_no_new_provider():
    side = side_of([port(egress=0)], port(egress=5), {})
    assert shares.find_wanted(side, [port()], allocation({}), False) == {}


def request(kept=0, ports=('p',), root='root', **fields):
    homes = {'p': {'bandwidth': BRIDGE}}
    side = Side(root, 'project', homes, egress(kept) if kept else {BRIDGE: {}})
    fields = {'sides': [side], 'ports': ports, 'reserve_on': [], **fields}
    return SettleRequest('port_update', **fields)


@table(
    {
        'as it was': ([placed(5)], allocation(egress(5)), True, True),
        'not yet written': ([placed(5)], allocation(egress(4)), True, False),
        'a port was attached': (
            [placed(5), port('q')],
            allocation(egress(5)),
            False,
            True,
        ),
        'it is on another bridge': (
            [port(names=['b'])],
            allocation(egress(1, 'b')),
            False,
            False,
        ),
        "a stranger's": ([placed(5)], allocation(egress(5), 'x'), True, False),
    }
)
def test_whether_a_request_holds_and_is_met(ports, held, holds, is_exact):
    assert shares.still_holds(request(), ports, held) == holds
    assert shares.is_exact(request(), ports, held) == is_exact


@table(
    {
        'the older surplus wins': (request(3), request(9), request(3)),
        'unless the ports have changed': (
            request(3),
            request(9, ['p', 'q']),
            request(9, ['p', 'q']),
        ),
        'an audit does not displace an update': (
            request(3),
            SettleRequest('audit', mends=True, may_free=['x']),
            request(3),
        ),
        'what is owed adds up': (
            request(reserve_on=['a'], notifies=True, mends=True),
            request(reserve_on=['b']),
            request(reserve_on=['a', 'b'], notifies=True, mends=True),
        ),
    }
)
def test_two_requests_merge(older, newer, merged):
    assert newer.after(older) == merged


def test_a_request_keeps_the_side_of_another_hypervisor():
    merged = request(root='target').after(request(root='source'))
    assert {side.root for side in merged.sides} == {'source', 'target'}
