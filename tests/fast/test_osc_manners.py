"""The client takes what people type, and says what they may have meant."""

import csv

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS
from tests.harness.cloud import BR_A, BR_B, EGRESS, TEN_G, both, cmp1

FQDN = 'cmp3.example.org'


def add_host(cloud, name, kbps=5):
    cloud.add_hypervisor(name)
    return cloud.report(agents.ovs(name, {'br-a': kbps}))


def test_a_host_or_the_start_of_an_id_names_an_agent(cloud, run, synced):
    add_host(cloud, 'cmp2')
    agent_id = synced['id']
    for typed in ('cmp1', ' CMP1 ', agent_id[:8], agent_id[:13].upper()):
        assert run.json('sync show -c id', typed) == {'id': agent_id}
    cloud.delete_provider(BR_A)
    assert run.column('ID', 'resync --wait CMP1', agent_id[:8]) == [agent_id]
    assert cloud.totals(BR_A) == both(TEN_G)


def test_several_agents_are_listed_and_none_is_chosen(cloud, run, synced):
    nic = cloud.report(agents.sriov('cmp1', {'ens1': 5}))
    for command in ('sync show cmp1', 'resync cmp1'):
        lines = run(command, status=1).stderr.splitlines()
        assert [line.split()[0] for line in lines[1:]] == [
            nic['id'],
            synced['id'],
        ]
    assert cloud.sync(cmp1()) == synced


def test_an_empty_name_is_the_start_of_no_id(cloud, run, synced):
    run('resync', ' ', status=1, note='cannot be empty')
    assert cloud.sync(cmp1()) == synced


@pytest.mark.parametrize(
    ('command', 'status', 'hint'),
    [
        ('sync list --host cmp3', 0, f"--host '{FQDN}'"),
        ('sync list --agent-type sriov-nic', 0, "--agent-type 'nic'"),
        ('sync show cmp3', 1, f"'{FQDN}'"),
        ('resync --host CMP03', 1, f"--host '{FQDN}'"),
        ('provider list --host cmp3', 0, f"--host '{FQDN}'"),
        ('provider list --physnet PHYSNET0', 0, "--physnet 'physnet0'"),
        ('provider prune --host cmp3', 1, f"--host '{FQDN}'"),
        ('provider show br-a', 1, f"'{FQDN}:{OVS}:br-a'"),
    ],
)
def test_a_near_match_is_named(cloud, run, command, status, hint):
    add_host(cloud, FQDN)
    cloud.report(agents.sriov(FQDN, {'ens1': 5}))
    run(command, status=status, note=f'Did you mean {hint}?')


def test_failed_is_short_for_state_failed(cloud, run, synced):
    cloud.report(agents.ovs('cmp2', {'br-a': 5}))
    assert run.column('Host', 'sync list --failed') == ['cmp2']


def test_a_dry_run_shows_the_warnings_of_the_plan(cloud, run, synced):
    cloud.report(cmp1(b=None))
    cloud.write(BR_B, 'inventories', {EGRESS: {'total': TEN_G}})
    server = cloud.allocate(BR_B, 1000)
    done = run('resync --dry-run cmp1', note='capacity_in_use')
    assert 'egress: 10 Gbit/s -> 1 Mbit/s' in done.stdout
    assert server in done.stderr
    assert 'capacity_in_use' in run('sync show cmp1').stdout


def test_sorting_keeps_the_columns_and_compares_numbers(cloud, run):
    for name, kbps in (('a', 25_000_000), ('b', 900), ('c', 3_000_000)):
        add_host(cloud, name, kbps)
    plain = run('sync list').stdout.splitlines()
    down = run('sync list --sort-column Host --sort-descending').stdout
    assert down.splitlines() == [*plain[:3], *plain[5:2:-1], plain[6]]
    table = run('provider list --physnet physnet0 --sort-column resources')
    hosts = [x[2] for x in table.stdout.splitlines() if ':br-a' in x]
    assert hosts == ['b', 'c', 'a']
    run('sync list --sort-column hots', note="no column 'hots'")


def test_a_spreadsheet_takes_no_name_for_a_formula(cloud, run):
    hosts = ['+1', '-1', '=1+1', '@SUM(A1)']
    for host in hosts:
        add_host(cloud, host)
    for command in ('sync list', 'provider list --physnet physnet0'):
        rows = list(
            csv.DictReader(run(f'{command} -f csv').stdout.split('\n'))
        )
        assert [row['Host'] for row in rows] == [f"'{h}" for h in hosts]
    assert run.column('Host', 'sync list') == hosts


def test_a_provider_shows_the_problem_of_its_agent(cloud, run, synced):
    assert run.json('provider show', BR_A)['agent_problems'] == []
    message = cloud.report(cmp1(b='ten'))['error_message']
    assert f'invalid_report: {message}' in run.words('provider show', BR_A)
    assert run.json('provider show', BR_A)['agent_problems'] == [
        {'code': 'invalid_report', 'message': message}
    ]


def test_prune_by_host_leaves_other_hosts_alone(cloud, run, synced):
    add_host(cloud, 'cmp2')
    cloud.delete_agent(cmp1())
    cloud.delete_agent(agents.ovs('cmp2', {}))
    results = run.column('Result', 'provider prune --host CMP1')
    assert results == ['deleted'] * 3
    assert sorted(cloud.tree()) == [f'cmp2:{OVS}', f'cmp2:{OVS}:br-a']
