"""The figures of ``capacity list`` and ``usage list``, and a fit's cause."""

from neutron_rp_sync.capacity import fit, sums
from neutron_rp_sync.guarantees import usage
from neutron_rp_sync.model.providers import Inventory, physnet_names
from tests.harness.cloud import AGENT_RP, BR_A, EGRESS, PACKETS
from tests.harness.tables import table
from tests.harness.values import (
    DIRECT,
    NORMAL,
    PHYSNET0,
    SRIOV,
    TUNNELLED,
    port,
    provider,
)

NAMES = physnet_names(['physnet0', 'PhysNet1', 'physnet1'])
NIC = provider(device='ens0', naming=SRIOV)
TUNNEL = provider(device='rp_tunnelled', physnet=None)


def rate(capacity, **fields):
    return provider(capacity, device=None, **fields)


def pick(rows, fields):
    return {tuple(row[name] for name in fields.split()) for row in rows}


@table(
    {
        'a physnet': ([provider()], {('physnet', 'physnet0')}),
        'the tunnel': ([TUNNEL], {('tunnel', None)}),
        'a packet rate': ([rate(5)], {('packet_rate', None)}),
        'a bridge that carries the tunnel too': (
            [provider(traits=[PHYSNET0, TUNNELLED])],
            {('physnet', 'physnet0'), ('tunnel', None)},
        ),
        'its trait is lost': ([provider(traits=[NORMAL])], {('none', None)}),
        'two spellings of one trait': (
            [provider(physnet='PhysNet1'), provider(physnet='physnet1')],
            {('physnet', 'PhysNet1'), ('physnet', 'physnet1')},
        ),
        'an orphan is spelt as others spell it': (
            [provider(physnet='physnet1', owner=None)],
            {('physnet', 'PhysNet1')},
        ),
        'a physnet that nobody reports is guessed': (
            [provider(physnet='Old', owner=None)],
            {('physnet', 'old')},
        ),
    }
)
def test_the_rows_in_which_a_provider_counts(providers, expected):
    assert pick(sums.sums(providers, NAMES), 'kind physnet') == expected


@table(
    {
        'two hosts': (
            [provider(100, 30), provider(50, host='cmp2')],
            (150, 30, 120, 70, 2, 0, {}),
        ),
        'two devices of one host': (
            [provider(), provider(device='br-b')],
            (200, 0, 200, 100, 1, 0, {}),
        ),
        'a closed device is used, and takes nothing from the others': (
            [provider(0, 40, closed='agent_down'), provider(host='cmp2')],
            (100, 40, 100, 100, 1, 0, {'agent_down': 1}),
        ),
        'a reservation': (
            [provider(20, reserved=80)],
            (20, 0, 20, 20, 1, 80, {}),
        ),
    }
)
def test_the_figures_of_a_row(providers, expected):
    (row,) = sums.sums(providers, NAMES)
    names = 'capacity', 'used', 'free', 'largest_free', 'hosts'
    assert tuple(map(row.get, (*names, 'reserved', 'closed'))) == expected


def test_agent_types_have_their_own_rows_and_hosts_on_request():
    fleet = [provider(1), provider(2, host='cmp2'), NIC]
    together, apart = (sums.sums(fleet, NAMES, by) for by in (False, True))
    assert [(r['host'], r['capacity'], r['vnic_types']) for r in together] == [
        (None, 3, ['direct', 'normal']),
        (None, 100, ['direct']),
    ]
    assert pick(apart, 'host capacity') == {
        ('cmp1', 1),
        ('cmp2', 2),
        ('cmp1', 100),
    }


@table(
    {
        'ports add up': (
            [port(egress=5), port(egress=7)],
            {('project', 'physnet', 'physnet0', EGRESS, 12, 2)},
        ),
        'projects and networks stay apart': (
            [port(), port(project_id='other'), port(physnet=None)],
            {
                ('project', 'physnet', 'physnet0', EGRESS, 1, 1),
                ('other', 'physnet', 'physnet0', EGRESS, 1, 1),
                ('project', 'tunnel', None, EGRESS, 1, 1),
            },
        ),
        'a packet rate is on no network': (
            [port(packets=3), port(egress=0, packets=4, physnet='physnet1')],
            {
                ('project', 'physnet', 'physnet0', EGRESS, 1, 1),
                ('project', 'packet_rate', None, PACKETS, 7, 2),
            },
        ),
        'not bound': ([port(bound_trait=None)], set()),
        'no guarantee': ([port(egress=0)], set()),
    }
)
def test_usage(ports, expected):
    fields = 'project_id kind physnet resource_class guaranteed ports'
    assert pick(usage.sum_up(ports), fields) == expected


def asking(egress=50, packets=0, network=PHYSNET0):
    groups = [
        {'required': [NORMAL], 'resources': {PACKETS: packets}},
        {'required': [network, NORMAL], 'resources': {EGRESS: egress}},
    ]
    return fit.read_groups({'request_groups': groups})


def explain(wanted, providers, off_in_nova=()):
    return fit.explain(
        wanted, fit.FleetCapacity(providers, off_in_nova, NAMES)
    )


def test_a_request_has_bandwidth_first_and_no_zero():
    assert [g.amounts for g in asking(5, 7)] == [{EGRESS: 5}, {PACKETS: 7}]
    assert asking(0, 0) == fit.read_groups(None) == []


@table(
    {
        'nothing on the physnet': (
            asking(network='CUSTOM_PHYSNET_PHYSNET3'),
            [provider(), TUNNEL],
            ('physnet', None),
            "on 'physnet3'. There is some on the tunnel, 'physnet0'.",
        ),
        'nothing on the tunnel': (
            asking(network=TUNNELLED),
            [],
            ('physnet', None),
            'No host offers bandwidth on the tunnel. Give',
        ),
        'only a NIC': (
            asking(),
            [NIC],
            ('vnic_type', None),
            "vnic type 'normal'. Those there serve direct.",
        ),
        'the host with the most free comes closest': (
            asking(5000),
            [provider(9000, 6000), provider(4000, host='cmp2')],
            ('amount', 'cmp2'),
            '4 Mbit/s free (egress), and the port asks for 5 Mbit/s.',
        ),
        'a difference that rounding would hide': (
            asking(4_000_001),
            [provider(4_000_000)],
            ('amount', 'cmp1'),
            '4000000 free (egress), and the port asks for 4000001.',
        ),
        'a reservation is named': (
            asking(),
            [provider(20, reserved=80)],
            ('amount', 'cmp1'),
            'with 80 kbit/s reserved for ports that have no allocation',
        ),
        'no packet rate anywhere': (
            asking(0, 20),
            [provider()],
            ('amount', None),
            'No host offers a packet rate.',
        ),
        'the packet rate of another host does not help': (
            asking(5, 20),
            [provider(), rate(99, host='cmp2')],
            ('amount', 'cmp1'),
            f"closest: '{AGENT_RP}' offers no {PACKETS}.",
        ),
        'nor does one for another vnic type': (
            asking(5, 20),
            [provider(), rate(99, traits=[DIRECT])],
            ('amount', 'cmp1'),
            f'offers no {PACKETS}.',
        ),
        'too few packets': (
            asking(5, 20),
            [provider(), rate(10)],
            ('amount', 'cmp1'),
            f"closest: '{AGENT_RP}' has 10 kpps free",
        ),
        'a disabled provider would do': (
            asking(),
            [
                provider(closed='disabled', disabled_reason='CRC errors'),
                provider(49, host='cmp2'),
            ],
            ('disabled', 'cmp1'),
            f"but '{BR_A}' is disabled ('CRC errors').",
        ),
        'enabling it would not help': (
            asking(101),
            [provider(closed='disabled'), provider(4, host='cmp2')],
            ('amount', 'cmp2'),
            'has 4 kbit/s free',
        ),
        'disabled and too small': (
            asking(101),
            [provider(closed='disabled')],
            ('amount', 'cmp1'),
            f"Besides, '{BR_A}' is disabled.",
        ),
        'a closed provider would do': (
            asking(),
            [provider(closed='agent_down')],
            ('closed', 'cmp1'),
            'is closed, because its agent is down.',
        ),
        'the provider of the packet rate is disabled': (
            asking(5, 20),
            [provider(), rate(99, closed='disabled')],
            ('disabled', 'cmp1'),
            f"but '{AGENT_RP}' is disabled.",
        ),
        'there is just enough by now': (
            asking(100),
            [provider()],
            ('changed', 'cmp1'),
            'Ask again.',
        ),
    }
)
def test_why_a_port_does_not_fit(wanted, providers, expected, words):
    reason = explain(wanted, providers)
    assert (reason.cause, reason.closest and reason.closest.host) == expected
    assert words in reason.message


def test_a_host_that_is_disabled_in_nova():
    reason = explain(asking(), [provider()], ['cmp1'])
    assert reason.cause == 'disabled'
    assert 'compute service is disabled' in reason.message


@table(
    {
        'min_unit': (100, {'min_unit': 51}, 'units', 'has min_unit 51'),
        'max_unit': (100, {'max_unit': 49}, 'units', 'has max_unit 49'),
        'step_size': (100, {'step_size': 7}, 'units', 'has step_size 7'),
        'at every limit': (
            100,
            {'min_unit': 50, 'max_unit': 50, 'step_size': 50},
            'changed',
            'Ask again',
        ),
        'too little as well': (9, {'max_unit': 9}, 'amount', ' Also, '),
    }
)
def test_units_that_forbid_50(free, limits, cause, words):
    bridge = provider(free)
    reason = fit.with_units(
        explain(asking(50), [bridge]),
        {bridge.uuid: {EGRESS: Inventory(free, **limits)}},
    )
    assert reason.cause == cause
    assert words in reason.message


@table(
    {
        'room elsewhere': ('amount', 'physnet0', 'h', True, 'segment', 'Why.'),
        'room nowhere': ('amount', 'physnet0', 'h', False, 'amount', 'Why.'),
        'closed here': ('closed', 'physnet0', 'h', True, 'closed', 'Why.'),
        'disabled here': ('disabled', None, 'h', True, 'disabled', 'tunnel'),
        'no host': ('physnet', 'physnet0', '', True, 'segment', 'no host'),
        'a later segment': ('physnet', 'p1', 'h', True, 'segment', 'first'),
    }
)
def test_a_routed_port(local, physnet, host, elsewhere, cause, words):
    segments = fit.Segments({physnet}, {host} if host else set())
    reason = fit.on_segments(
        fit.MisfitReason(local, 'Why.'), asking(), segments, elsewhere
    )
    assert reason.cause == cause
    assert words in reason.message
    assert ('first segment' in reason.message) == (physnet == 'p1')
