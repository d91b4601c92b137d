import argparse
import subprocess
import sys
import time

import iso8601
import pytest

from neutron_rp_sync.osc import arguments, layout, lookup, render
from tests.harness.cloud import EGRESS, PACKETS

_IMPORTS = """
import importlib.metadata, sys
import openstackclient.shell, openstackclient.network.v2.network_agent

def packages():
    return {name.partition('.')[0] for name in sys.modules}

ours = importlib.metadata.distribution('neutron-rp-sync').entry_points
before = packages()
for entry in ours:
    if entry.group.startswith('openstack.'):
        entry.load()
print(*sorted(packages() - before))
print(*sorted(n for n in sys.modules if n.startswith('neutron_rp_sync.')))
"""


@pytest.mark.smoke
def test_the_commands_load_no_package_that_the_client_has_not():
    output = subprocess.check_output(
        [sys.executable, '-c', _IMPORTS], text=True
    )
    packages, modules = output.splitlines()
    assert packages == 'neutron_rp_sync'
    assert {name.split('.')[1] for name in modules.split()} == {
        'codes',
        'osc',
        'text',
    }


@pytest.mark.parametrize(
    ('name', 'used', 'total', 'capacity', 'words'),
    [
        (EGRESS, 2_500_000, 10**7, 10**7, '2.5 / 10 Gbit/s'),
        (EGRESS, 1, 10**7, 10**7, '1 kbit/s / 10 Gbit/s'),
        (EGRESS, 0, 999, 999, '0 / 999 kbit/s'),
        (EGRESS, 0, 10**7, 2 * 10**7, '0 / 10 Gbit/s (20 Gbit/s usable)'),
        (PACKETS, 1000, 5000, 5000, '1 / 5 Mpps'),
        ('CUSTOM_QUEUES', 2, 8000, 8000, '2 / 8000'),
    ],
)
def test_usage(name, used, total, capacity, words):
    figures = {'used': used, 'total': total, 'capacity': capacity}
    assert render.usage(name, figures) == words


@pytest.mark.parametrize(
    ('done', 'whole', 'drawn'),
    [
        (0, 0, '[....]'),
        (1, 999, '[#...]'),
        (998, 999, '[###.]'),
        (5, 0, '[####]'),
    ],
)
def test_bar(done, whole, drawn):
    assert render.bar(done, whole, 4) == drawn


@pytest.mark.parametrize(
    ('typed', 'meant'),
    [
        *(
            (t, arguments.OVS)
            for t in ('ovs', 'Open-vSwitch', ' open vswitch agent')
        ),
        *((t, arguments.SRIOV) for t in ('nic', 'SR-IOV', 'NIC Switch agent')),
        ('Acme', 'Acme agent'),
    ],
)
def test_agent_types(typed, meant):
    assert meant in arguments.agent_types(typed)


def test_ovn_means_gateways_too():
    assert arguments.agent_types('OVN') == [
        'OVN Controller agent',
        'OVN Controller Gateway agent',
    ]


@pytest.mark.parametrize(
    'typed',
    [
        '2026-12-01T09:30:00Z',
        ' 2026-12-01 09:30 ',
        '2026-12-01t09:30z',
        '2026-12-01 09:30:00 UTC',
        '2026-12-01T10:30:00.25+01:00',
        '2026-12-01 9:30',
        '2026-12-01 11:30 +0200',
        '2026-12-01 11:30 UTC+2',
        '2026/12/01 9:30 am',
        '20261201T093000Z',
        '1 Dec 2026 09:30',
        'Tue, 01 Dec 2026 04:30:00 -0500',
    ],
)
def test_a_time(typed):
    assert arguments.moment(typed) == '2026-12-01T09:30:00Z'


@pytest.mark.parametrize('typed', ['36h', '1.5d', '2160 Minutes ago'])
def test_an_age(typed):
    then = iso8601.parse_date(arguments.moment(typed)).timestamp()
    assert time.time() - then == pytest.approx(36 * 3600, abs=60)


@pytest.mark.parametrize(
    'typed',
    [
        *(
            '',
            '12',
            '2026-13-01',
            '1 month',
            '999999w',
            '2026-12-01 9:30 +9999',
        ),
        *('01/02/2026', '26-12-01', '9:30', 'Dec 1', '2026-12-01 09:30 CST'),
    ],
)
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(argparse.ArgumentTypeError, match='Give an age'):
        arguments.moment(typed)


@pytest.mark.parametrize(
    ('typed', 'meant'),
    [
        ('cmp1', 'cmp1.example.org'),
        ('cpm1.example.org', 'cmp1.example.org'),
        ('Compute_007.other.org', 'compute-7'),
        ('cmp2', None),
        ('storage', None),
    ],
)
def test_near_matches(typed, meant):
    hint = lookup.did_you_mean(typed, ['cmp1.example.org', 'compute-7', None])
    assert hint == (f"Did you mean '{meant}'?" if meant else '')


@pytest.mark.parametrize(
    ('width', 'cell'),
    [
        (24, "Placement has\n'cmp3.example.org'."),
        (20, "Placement has\n'cmp3.example.\norg'."),
    ],
)
def test_a_host_s_name_breaks_only_if_it_is_wider_than_its_cell(width, cell):
    rows = [['Error'], ["Placement has 'cmp3.example.org'."]]
    assert layout.wrap_cells(rows, width)[1] == [cell]
