"""What a chassis that has vanished gives up to a live one."""

from neutron_rp_sync.sources.ovn import cms_options
from neutron_rp_sync.sources.ovn.succession import Footprint, LiveChassis
from tests.harness import ovn
from tests.harness.tables import table

options = ovn.cms_options
BOTH = options(a=10, b=20)
RATE = f'{ovn.RATE}=cmp1:7'


def split(text):
    config = {'ovn-cms-options': text, 'ovn-bridge-mappings': ovn.MAPPINGS}
    return cms_options.split(config)


def footprint(text, host='renamed'):
    return Footprint.of(host, cms_options.dump(split(text)))


@table(
    {
        'no successor': (BOTH, [], ['br-a', 'br-b']),
        'one has its hypervisor': (BOTH, [footprint(options(a=11))], []),
        'one has its host, and another hypervisor': (
            BOTH,
            [footprint(options('dpu1', a=1), 'old-host')],
            ['br-a', 'br-b'],
        ),
        'one with no option has its host': (
            BOTH,
            [footprint('', 'old-host')],
            [],
        ),
        'or is named as its hypervisor': (BOTH, [footprint('', 'cmp1')], []),
        'or is a stranger': (BOTH, [footprint('', 'cmp2')], ['br-a', 'br-b']),
        'one of its two hypervisors is taken': (
            BOTH.replace('b:cmp1', 'b:cmp2'),
            [footprint(options(a=0))],
            ['br-b'],
        ),
        'the successor mistyped a bridge': (
            BOTH,
            [footprint(options(a=11, b='1G'))],
            ['br-b'],
        ),
        'and another successor did not': (
            BOTH,
            [footprint(options(a=11, b='1G')), footprint(options(a=11))],
            [],
        ),
        "none of the successor's bridges can be read": (
            BOTH,
            [footprint(options(a=1).replace('bandwidths', 'bandwidth'))],
            ['br-a', 'br-b'],
        ),
        'its own mistake stays': (options(b='1G'), [], ['fault br-b']),
        'but not against a successor': (
            options(a=10, b='1G'),
            [footprint(options(a=11))],
            [],
        ),
        'a mistake with no hypervisor goes with the host': (
            'resource_provider_bandwidths=br-a:1:1',
            [footprint(options('old-host', a=1))],
            [],
        ),
        'a rate is given up': (RATE, [footprint(options(a=1))], []),
        'to one that has only a rate': (BOTH, [footprint(RATE)], []),
        'not to another hypervisor': (
            RATE,
            [footprint(options('cmp2', a=1))],
            ['rate cmp1'],
        ),
        'nor to a mistyped rate': (
            f'{BOTH},{RATE}',
            [footprint(f'{options(a=1)},{ovn.RATE}=7')],
            ['rate cmp1'],
        ),
    }
)
def test_what_is_left(old, successors, expected):
    left = LiveChassis(successors).cut('old-host', split(old))
    bridges = left['resource_provider_bandwidths']
    faults = [fault.device for fault in cms_options.load_faults(left)]
    assert [
        *bridges,
        *(f'rate {name}' for name in left.get(ovn.RATE, ())),
        *(f'fault {name}' for name in faults),
    ] == expected
    assert left['resource_provider_hypervisors'].keys() == {*bridges, *faults}


def test_a_changed_amount_leaves_the_footprint_the_same():
    assert footprint(options(a=1)) == footprint(options(a=2))
