"""Whether a change of guarantees fits. br-a has 100 kbit/s."""

from neutron_rp_sync.admission import check
from neutron_rp_sync.guarantees.carriers import Carriers
from tests.harness.cloud import EGRESS
from tests.harness.tables import table
from tests.harness.values import BR_A, OVS, TYPO, nic_agent, port, reporter

BRIDGE = OVS.provider_uuid(*BR_A)


def judge(old, new, others=(), agent=None, allocated=(), **fields):
    """Give an admin's reason why the port ``old`` may not become ``new``."""
    agent = agent or reporter({'br-a': 100})
    carriers = Carriers([agent], fields.pop('disabled', ()))
    gains = list(check.list_gains(carriers, [old], {old.id: new}))
    held = {BRIDGE: {k: {EGRESS: v} for k, v in dict(allocated).items()}}
    refusal = check.find_refusal(
        carriers, gains, [old, *others], held, **fields
    )
    if refusal:
        assert 'cmp1' not in refusal.explain(is_admin=False)
    return refusal and refusal.explain(is_admin=True)


def limited(**limits):
    return {'agent': reporter({'br-a': 100}, defaults=limits)}


OTHER = {'others': [port('other', 60, 'other')]}
SIBLING = {'others': [port('other', 30)]}
FROZEN = {'agent': reporter({'br-a': TYPO}, [BR_A])}


@table(
    {
        'all of the bridge': (0, 100, {}),
        'the rest of it': (10, 40, OTHER),
        'less, on a bridge that is oversold': (90, 80, OTHER),
        'less, on a disabled bridge': (20, 10, {'disabled': [BRIDGE]}),
        'an allocation that is a port counts once': (
            0,
            40,
            {**OTHER, 'allocated': {'other': 60}},
        ),
        'a frozen bridge, if Placement checks': (
            1,
            2,
            {**FROZEN, 'claimed': [BRIDGE]},
        ),
        'a host that sells nothing': (0, 999, {'agent': reporter({})}),
        'max_unit itself': (0, 20, {**SIBLING, **limited(max_unit=50)}),
        'none, whatever min_unit is': (20, 0, limited(min_unit=10)),
    }
)
def test_what_fits(old, new, setting):
    assert judge(port(egress=old), port(egress=new), **setting) is None


@table(
    {
        'more than the bridge': (0, 101, {}, 'has 100 kbit/s'),
        'more than the rest': (10, 41, OTHER, 'has 30 kbit/s'),
        'a boot that is only allocated': (
            0,
            41,
            {'allocated': {'booting': 60}},
            'has 40 kbit/s',
        ),
        'a disabled bridge': (1, 2, {'disabled': [BRIDGE]}, 'is closed'),
        'a disabled bridge, though claimed': (
            1,
            2,
            {'disabled': [BRIDGE], 'claimed': [BRIDGE]},
            'is closed',
        ),
        'a frozen bridge': (1, 2, FROZEN, 'report is at fault'),
        "max_unit, for the server's sum": (
            0,
            21,
            {**SIBLING, **limited(max_unit=50)},
            'and 51 is asked',
        ),
        'min_unit, on the way down': (20, 5, limited(min_unit=10), 'min_unit'),
        'step_size': (0, 15, limited(step_size=10), 'step_size'),
    }
)
def test_what_is_refused(old, new, setting, words):
    assert words in judge(port(egress=old), port(egress=new), **setting)


def test_a_port_on_any_of_two_nics_must_fit_on_each():
    agent = nic_agent({'ens0': 100, 'ens1': 50})
    old = port(egress=0, vnic_type='direct')
    assert not judge(old, port(egress=50, vnic_type='direct'), agent=agent)
    assert 'ens1' in judge(
        old, port(egress=51, vnic_type='direct'), agent=agent
    )
