"""The sandbox command leaves nothing behind, however it ends."""

import re
import signal
import subprocess

import psutil
import pytest

from neutron_rp_sync.sandbox import processes
from tests.harness.backends import run


def test_the_demo():
    said = run(processes.script('neutron-rp-sync-sandbox'), 'demo')
    assert 'closed, because its agent is down' in said
    assert '2.5 Gbit/s reserved' in said


@pytest.mark.long
@pytest.mark.parametrize(
    'stop',
    [signal.SIGINT, signal.SIGKILL],
)
def test_up_serves_until_it_is_stopped(stop, tmp_path):
    with subprocess.Popen(
        [processes.script('neutron-rp-sync-sandbox'), 'up'],
        env={'PATH': '/usr/bin:/bin', 'TMPDIR': str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as sandbox:
        try:
            said = ''
            while 'Ctrl-C' not in said:
                said += (line := sandbox.stdout.readline())
                assert line, said
            servers = psutil.Process(sandbox.pid).children(recursive=True)
            addresses = {
                connection.laddr.ip
                for server in servers
                for connection in server.net_connections()
            }
            advice = '\n'.join(re.findall(r'^    (.*)', said, re.MULTILINE))
            listed = subprocess.check_output(
                ['sh', '-ec', advice],
                env=processes.environment(OS_AUTH_TYPE='password'),
                text=True,
            )
        finally:
            sandbox.send_signal(stop)
    assert 'hypervisor_not_found' in listed
    assert '8 Gbit/s' in listed
    assert 'cmp1:NIC Switch agent:ens5f0' in listed
    assert (len(servers), addresses) == (2, {'127.0.0.1'})
    alive = psutil.wait_procs(servers, timeout=10)[1]
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    if stop == signal.SIGINT:
        assert (sandbox.returncode, list(tmp_path.iterdir())) == (0, [])
