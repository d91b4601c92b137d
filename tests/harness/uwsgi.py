"""Serve a WSGI module as deployments do."""

import sys
import time

from neutron_rp_sync.sandbox.processes import LOOPBACK, script


def command(module, port, processes=1, threads=4):
    return [
        script('pyuwsgi'),
        f'--http-socket={LOOPBACK}:{port}',
        f'--module={module}',
        f'--virtualenv={sys.prefix}',
        f'--processes={processes}',
        f'--threads={threads}',
        '--master',
        '--lazy-apps',
        '--need-app',
        '--disable-logging',
        '--buffer-size=65535',
        '--pyargv=',
        # uWSGI closes every connection; a client that is not told gets resets.
        '--add-header=Connection: close',
        # Before 29, ML2/OVN asks uWSGI for this.
        f'--set=start-time={int(time.time())}',
    ]
