"""The commands that need a process of their own, or another Neutron."""

import os
import pty
import signal
import subprocess

import pytest

from neutron_rp_sync.sandbox import agents, processes
from tests.harness.cloud import (
    IN_TREE,
    cmp1,
    eventually,
)
from tests.harness.proxy import Gate

ADDED = {'sync_state', 'sync_error', 'sync_warnings', 'last_synced_at'}


def launch(cloud, *words, **options):
    return subprocess.Popen(
        [processes.script('openstack'), 'network', 'agent', *words],
        env=processes.environment(**cloud.plane.client_environment()),
        stdout=subprocess.PIPE,
        text=True,
        # A test run in the background ignores SIGINT, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


def test_a_timeout_says_what_is_pending(cloud, run, synced):
    with cloud.proxy.injecting(Gate()):
        done = run('resync --all --wait --timeout 0.5', status=1)
    assert 'Timed out' in done.stderr
    assert synced['id'] in done.stderr
    cloud.settle()
    assert cloud.sync(cmp1())['finished_revision'] == 2


def test_a_terminal_gets_a_bar_and_ctrl_c_a_summary(cloud, synced):
    terminal, stderr = pty.openpty()
    seen = bytearray()

    def shows(text):
        seen.extend(os.read(terminal, 4096))
        return text in seen

    with cloud.proxy.injecting(Gate()):
        shell = launch(cloud, 'resync', '--all', '--wait', stderr=stderr)
        os.close(stderr)
        eventually(lambda: shows(b'...] 0/1'))
        shell.send_signal(signal.SIGINT)
        eventually(lambda: shows(synced['id'].encode()))
        assert synced['id'][:8] in shell.communicate()[0]
    os.close(terminal)
    assert shell.returncode == 130
    assert b'Still pending' in seen


@pytest.mark.neutron(IN_TREE)
def test_a_cloud_without_the_extension_says_so(cloud, rows, run):
    cloud.heartbeat(agents.ovs('net1', {}))
    agent_id = cloud.agent(agents.ovs('net1', {}))['id']
    assert ADDED.isdisjoint(rows('show', agent_id))
    for command in ('sync list', f'resync {agent_id}', 'provider prune --all'):
        assert 'service_plugins' in run(command, status=1).stderr


def test_a_check_that_cannot_reach_neutron_is_unknown(cloud, run):
    cloud.kill()
    (line,) = run('sync status --check', status=3).stdout.splitlines()
    assert line.startswith('UNKNOWN: ')
    assert cloud.neutron.url in line
