"""The harness fails what it must, and leaves nothing behind."""

import pathlib
import signal
import subprocess
import sys

import psutil
import pytest

from tests.harness.cloud import cmp1
from tests.harness.proxy import Reply

# A server that, unlike the sandbox's own, does not watch its stdin.
_WITH_A_SERVER = """
import signal
from tests.harness import embedded, planes

class Plane(embedded.Embedded):
    def start_backends(self):
        self.processes.start('server', ['sh', '-c', 'sleep 600 & sleep 600'])

with planes.running(Plane) as cloud:
    print(cloud.plane.folder, flush=True)
    signal.pause()
"""


def test_a_sigterm_leaves_no_server_running():
    with subprocess.Popen(
        [sys.executable, '-c', _WITH_A_SERVER],
        cwd=pathlib.Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        text=True,
    ) as tests:
        folder = pathlib.Path(tests.stdout.readline().strip())
        servers = psutil.Process(tests.pid).children(recursive=True)
        tests.terminate()
    assert servers
    assert tests.returncode == -signal.SIGTERM
    alive = psutil.wait_procs(servers, timeout=1)[1]
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    assert not folder.exists()


def test_an_exception_in_the_log_is_noticed(cloud, synced):
    broken = Reply(200, b'{"resource_providers": [5]}')
    with cloud.proxy.injecting(broken):
        cloud.report(cmp1(a=5))
    (record,) = cloud.find_unexpected_exceptions()
    assert 'internal_error' in record


def test_a_hidden_table_excuses_its_error_for_one_more_test(cloud, synced):
    def fail_to_store(bandwidth):
        cloud.sql('ALTER TABLE rp_sync_history RENAME TO lost')
        try:
            cloud.report(cmp1(a=bandwidth))
        finally:
            cloud.sql('ALTER TABLE lost RENAME TO rp_sync_history')
        return cloud.find_unexpected_exceptions()

    with cloud.without_table('rp_sync_history'):
        pass
    cloud.forget_exceptions()  # As each test's setup does.
    assert fail_to_store(1) == []
    cloud.forget_exceptions()
    assert 'rp_sync_history' in fail_to_store(2)[0]


def test_a_failed_audit_does_not_count_as_finished(cloud, synced):
    with cloud.proxy.injecting(Reply(503)):
        cloud.audit(fails=True)
        with pytest.raises(AssertionError, match='did not finish'):
            cloud.audit()
