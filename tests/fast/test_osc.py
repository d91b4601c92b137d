"""The commands, through the real ``openstack`` shell."""

import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, SRIOV
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    TEN_G,
    amend,
    both,
    cmp1,
)
from tests.harness.proxy import Gate, writes

ADDED = {
    'sync_state',
    'sync_error',
    'sync_warnings',
    'last_synced_at',
    'closed_reason',
}
REVISIONS = 'SELECT agent_id, requested_revision FROM rp_sync_agents'
CMP2 = agents.ovs('cmp2', {'br-a': 5})
NIC = agents.sriov('cmp1', {'ens1': 5})


@pytest.fixture
def failed(cloud, synced):
    """The sync of cmp2, which has no hypervisor; cmp1 has two good agents."""
    cloud.report(NIC)
    return cloud.report(CMP2)


class TestAgentShow:
    @pytest.mark.smoke
    def test_an_ovs_agent_has_the_sync_fields(self, rows, run, synced, failed):
        shown = rows('show', synced['id'])
        assert {name: shown[name] for name in ADDED} == {
            'sync_state': 'synced',
            'sync_error': None,
            'sync_warnings': [],
            'last_synced_at': synced['last_synced_at'],
            'closed_reason': None,
        }
        assert shown['configuration']['bridge_mappings']['physnet0'] == 'br-a'
        error = run('show -f value -c sync_error', failed['id']).stdout
        assert error == f'hypervisor_not_found: {failed["error_message"]}\n'

    def test_a_dhcp_agent_is_unchanged(self, cloud, rows, synced):
        cloud.heartbeat(agents.dhcp('net1'))
        dhcp = rows('show', cloud.agent(agents.dhcp('net1'))['id'])
        assert set(dhcp) == set(rows('show', synced['id'])) - ADDED


class TestResync:
    @pytest.mark.smoke
    def test_wait_restores_a_deleted_provider(self, cloud, rows, synced):
        cloud.delete_provider(BR_A)
        (row,) = rows('resync --wait', synced['id'].upper())
        assert (row['ID'], row['State']) == (synced['id'], 'synced')
        assert cloud.totals(BR_A) == both(TEN_G)

    def test_wait_exits_1_with_the_cause(self, run, failed):
        done = run('resync --wait', failed['id'], status=1)
        assert 'failed' in done.stdout
        assert failed['error_message'] in done.stderr

    def test_without_wait_it_only_asks(self, cloud, rows, failed):
        with cloud.proxy.injecting(Gate()):
            (row,) = rows('resync', failed['id'])
        assert (row['Requested Revision'], row['Finished Revision']) == (2, 1)

    def test_selectors(self, cloud, rows, failed):
        for flags, expected in {
            '--all': [('cmp1', SRIOV), ('cmp1', OVS), ('cmp2', OVS)],
            '--host CMP1': [('cmp1', SRIOV), ('cmp1', OVS)],
            '--agent-type open-vswitch --host cmp1': [('cmp1', OVS)],
            '--agent-type sriov': [('cmp1', SRIOV)],
            '--failed': [('cmp2', OVS)],
            '--failed --host cmp1': [],
        }.items():
            before = set(cloud.sql(REVISIONS))
            found = rows(f'resync {flags}')
            assert [(r['Host'], r['Agent Type']) for r in found] == expected
            cloud.settle()
            moved = {row[0] for row in set(cloud.sql(REVISIONS)) - before}
            assert moved == {row['ID'] for row in found}

    def test_refusals(self, cloud, run, synced):
        for words, status, message in (
            ((), 1, '--all'),
            ((synced['id'], '--all'), 1, 'either by ID'),
            (('--host', 'nowhere'), 1, "No agent on the host 'nowhere'"),
            (('--host', ''), 2, 'must not be empty'),
            (('--all', '--timeout', 'soon'), 2, 'seconds'),
        ):
            assert message in run('resync', *words, status=status).stderr
        assert cloud.sync(cmp1()) == synced

    def test_one_bad_id_does_not_stop_the_others(self, cloud, run, synced):
        cloud.heartbeat(agents.dhcp('net1'))
        dhcp = cloud.agent(agents.dhcp('net1'))['id']
        cloud.delete_provider(BR_A)
        bad = 'cmp9', str(uuid.uuid4()), dhcp
        done = run('resync --wait', *bad, synced['id'], status=1)
        for words in ("'cmp9'", 'no such agent', "'DHCP agent'"):
            assert words in done.stderr
        assert cloud.totals(BR_A) == both(TEN_G)

    def test_dry_run(self, cloud, rows, run, synced):
        cloud.write(BR_A, 'inventories', {EGRESS: {'total': 5_000_000}})
        with cloud.proxy.recording() as requests:
            table = run('resync --all --dry-run').stdout
            (row,) = rows('resync --dry-run', synced['id'])
        assert writes(requests) == []
        assert cloud.sync(cmp1()) == synced
        assert 'egress: 5 Gbit/s -> 10 Gbit/s' in table

        with cloud.proxy.recording() as requests:
            run('resync --all --wait')
        assert [w.json['inventories'] for w in writes(requests)] == [
            row['After']
        ]
        assert (
            run('resync --all --dry-run').stdout == 'Nothing would change.\n'
        )

    def test_dry_run_exits_1_where_the_resync_would(self, run, failed):
        done = run('resync --failed --dry-run', status=1)
        assert 'would fail with hypervisor_not_found' in done.stderr


class TestSyncList:
    @pytest.mark.smoke
    def test_formats(self, rows, run, failed):
        assert 'hypervisor_not_found' in run('sync list').stdout
        long = run('sync list --long').stdout
        assert 'Last Synced At' in long
        assert f'hypervisor_not_found: {failed["error_message"]}' in ' '.join(
            long.split()
        )
        fitted = run('sync list --long --max-width 100').stdout.splitlines()
        assert len(fitted[0]) <= 100
        assert run('sync list -f value -c Host -c Attempts').stdout == (
            'cmp1 0\ncmp1 0\ncmp2 1\n'
        )
        (row,) = rows('sync list --state FAILED')
        assert row['Error Message'] == failed['error_message']
        assert (row['Resources Synced'], row['Warnings']) == (False, [])

    def test_agent_types_as_people_type_them(self, run, failed):
        for typed, count in (
            ('nic', 1),
            ('OVS', 2),
            ('Open vSwitch agent', 2),
        ):
            found = run('sync list -f value -c ID --agent-type', typed).stdout
            assert len(found.split()) == count

    def test_check(self, cloud, run, failed):
        assert 'cmp2' in run('sync list --check', status=1).stderr
        run('sync list --check --host cmp1')
        run('sync list --check --host cmp1 --state failed')
        run('sync list --check --warning trait_collision')
        done = run('sync list --check --host cmp2 --agent-type nic', status=1)
        assert 'No agent' in done.stderr
        with cloud.proxy.injecting(Gate()):
            cloud.heartbeat(CMP2)
            done = run('sync list --check --state failed', status=1)
        assert 'cmp2' in done.stderr

    def test_check_alarms_on_a_sync_that_is_stuck(self, cloud, run, synced):
        cloud.sql(
            'UPDATE rp_sync_agents SET requested_revision = 2, '
            "lease_token = 'x', lease_expires_ms = :far",
            far=2**50,
        )
        try:
            run('sync list --check')
            cloud.sql(
                'UPDATE rp_sync_agents SET requested_at = :it',
                it='2020-01-01 00:00:00',
            )
            assert 'pending since' in run('sync list --check', status=1).stderr
        finally:
            cloud.sql('UPDATE rp_sync_agents SET lease_expires_ms = 0')


class TestSyncShow:
    @pytest.mark.smoke
    def test_the_tree_with_usage_and_differences(
        self, cloud, rows, run, synced
    ):
        cloud.allocate(BR_A, 2_500_000)
        cloud.delete_provider(BR_B)
        drawn = run('sync show', synced['id']).stdout
        for line in (
            '|-- br-a (physnet0)',
            'egress  [#####...............] 2.5 / 10 Gbit/s',
            'CUSTOM_PHYSNET_PHYSNET0',
            '`-- br-b (not in Placement)',
            'ingress: none -> 10 Gbit/s',
        ):
            assert line in drawn
        shown = rows('sync show', synced['id'])
        assert shown['providers'][1]['resources'][EGRESS]['used'] == 2_500_000
        assert shown['changes'][0]['action'] == 'create_provider'

    def test_the_state_shows_without_placement(self, cloud, run, synced):
        with cloud.proxy.refusing():
            done = run('sync show', synced['id'], status=1)
            state = run('sync show -f value -c state', synced['id']).stdout
        assert 'new_agent' in done.stdout
        assert 'placement_unreachable' in done.stderr
        assert state == 'synced\n'


class TestProviders:
    @pytest.mark.smoke
    def test_list(self, cloud, rows, run, synced):
        cloud.allocate(BR_A, 1500)
        cloud.report(cmp1(b=None))
        assert (
            '1.5 Mbit/s / 10 Gbit/s'
            in run('provider list --max-width 99').stdout
        )
        assert (
            cloud.provider(BR_A)['uuid'] in run('provider list --long').stdout
        )
        (row,) = rows('provider list --physnet physnet0 --host CMP1')
        assert row['Resources'][EGRESS]['used'] == 1500
        assert [row['Name'] for row in rows('provider list --orphaned')] == [
            BR_B
        ]
        assert rows('provider list --host cmp2') == []

    def test_show(self, cloud, rows, run, synced):
        server = cloud.allocate(BR_A, 1500)
        assert (
            f'{server}  egress 1.5 Mbit/s' in run('provider show', BR_A).stdout
        )
        shown = rows('provider show', cloud.provider(BR_A)['uuid'].upper())
        assert (shown['device'], shown['consumers'][0]['id']) == (
            'br-a',
            server,
        )
        assert "named 'br-a'" in run('provider show br-a', status=1).stderr

    def test_prune_refuses_what_is_needed(self, cloud, run, synced):
        server = cloud.allocate(BR_B, 1)
        cloud.report(cmp1(b=None))
        before = cloud.tree()
        novas = cloud.provider('cmp1')['uuid']
        done = run('provider prune', BR_A, BR_B, novas, status=1)
        for words in (synced['id'], server, "not a Neutron agent's provider"):
            assert words in done.stderr
        assert '--all' in run('provider prune', status=1).stderr
        assert cloud.tree() == before
        assert cloud.provider('cmp1')

    def test_prune_takes_a_withdrawn_device(self, cloud, run, synced):
        cloud.report(cmp1(b=None))
        assert 'deleted' in run('provider prune', BR_B).stdout
        assert sorted(cloud.tree()) == [AGENT_RP, BR_A]

    @pytest.mark.smoke
    def test_prune_all_goes_children_first(self, cloud, rows, synced):
        server = cloud.allocate(BR_B, 1)
        cloud.delete_agent(cmp1())
        found = rows('provider prune --all')
        assert [(row['Name'], row['Result']) for row in found] == [
            (BR_A, 'deleted'),
            (BR_B, 'left'),
            (AGENT_RP, 'left'),
        ]
        assert server in found[1]['Reason']
        assert 'br-b' in found[2]['Reason']

        cloud.release(server)
        found = rows('provider prune --all --dry-run')
        assert [row['Result'] for row in found] == ['would be deleted'] * 2
        assert sorted(cloud.tree()) == [AGENT_RP, BR_B]
        rows('provider prune --all')
        assert cloud.tree() == {}


def test_an_escape_sequence_never_reaches_the_terminal(cloud, run):
    evil = 'x\x1b[2J\x9b1m\u202e'
    cloud.add_hypervisor(evil)
    state = amend(
        agents.ovs(evil, {evil: 5, 'bad': -1}), bridge_mappings={evil: evil}
    )
    agent_id = cloud.report(state)['id']
    provider = f'{evil}:{OVS}:{evil}'
    cloud.write(provider, 'traits', [])
    for command, status in (
        (f'show {agent_id}', 0),
        ('sync list --check --long', 1),
        ('sync list -f csv', 0),
        (f'sync show {agent_id}', 0),
        (f'sync show {agent_id} -f shell', 0),
        ('resync --all --dry-run', 1),
        ('resync --all --wait -f value', 1),
        ('provider list', 0),
        ('provider list -f yaml', 0),
        (f'provider show {cloud.provider(provider)["uuid"]}', 0),
        (f'provider prune {cloud.provider(provider)["uuid"]}', 1),
    ):
        done = run(command, status=status)
        output = (done.stdout + done.stderr).replace('\n', '')
        assert output.isprintable(), command
        assert '[2J' in output, command


@pytest.mark.long
def test_a_fleet_beyond_one_page(cloud, rows):
    size = 110
    for number in range(size):
        cloud.add_hypervisor(f'h{number}')
        cloud.heartbeat(agents.sriov(f'h{number}', {'ens1': number + 1}))
    cloud.settle(300)
    page = cloud.neutron.call('GET', '/v2.0/agent-resource-syncs')
    assert len(page['agent_resource_syncs']) == 100
    cloud.delete_provider(f'h7:{SRIOV}:ens1')

    resynced = rows('resync --all --wait')
    assert {(r['State'], r['Finished Revision']) for r in resynced} == {
        ('synced', 2)
    }
    hosts = sorted(f'h{number}' for number in range(size))
    assert [row['Host'] for row in resynced] == hosts
    assert [row['Host'] for row in rows('sync list')] == hosts
    providers = rows('provider list')
    assert len(providers) == 2 * size
    assert {
        row['Host']: row['Resources'][EGRESS]['total']
        for row in providers
        if row['Device']
    } == {f'h{number}': number + 1 for number in range(size)}
