"""The real ``openstack`` shell, run in the test's own process."""

import contextlib
import io
import logging
import os
import subprocess
import threading
import warnings
from unittest import mock

from neutron_rp_sync.sandbox import processes


class _Stream(io.StringIO):
    """Leaves out what the servers in this process log meanwhile."""

    def __init__(self):
        super().__init__()
        self._thread = threading.current_thread()

    def write(self, text):
        mine = threading.current_thread() is self._thread
        return super().write(text) if mine else len(text)


def run(arguments, variables):
    from openstackclient import shell
    from openstackclient.common import clientmanager

    # Or it would keep the endpoint and the user of its first run.
    clientmanager.get_plugin_modules('openstack.cli.base')
    stdout, stderr = _Stream(), _Stream()
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    with (
        mock.patch.dict(
            os.environ, processes.environment(**variables), clear=True
        ),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        warnings.catch_warnings(),
    ):
        try:
            status = shell.OpenStackShell().run(list(arguments))
        except SystemExit as refusal:
            status = refusal.code
        finally:
            root.handlers[:] = handlers
            root.setLevel(level)
    return subprocess.CompletedProcess(
        arguments, status, stdout.getvalue(), stderr.getvalue()
    )
