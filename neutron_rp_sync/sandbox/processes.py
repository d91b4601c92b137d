"""Start processes in a scratch folder, and be sure to end them."""

import contextlib
import os
import pathlib
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

LOOPBACK = '127.0.0.1'

_BELOW_EPHEMERAL_PORTS = range(20000, 32768)


class SandboxError(Exception):
    pass


def free_port() -> int:
    """Pick and claim a free TCP port.

    The port is below the ephemeral range, so that no outgoing connection can
    take it while its server restarts.
    """
    while True:
        port = random.SystemRandom().choice(_BELOW_EPHEMERAL_PORTS)
        with (
            contextlib.suppress(OSError),
            socket.socket() as probe,
            socket.socket(type=socket.SOCK_DGRAM) as claim,
        ):
            probe.bind((LOOPBACK, port))
            # Another sandbox could pick the port before our server listens. So
            # hold the UDP port of the same number until we exit: every sandbox
            # makes this bind, and skips the port if it fails.
            claim.bind((LOOPBACK, port))
            claim.detach()
            return port


def script(name: str) -> str:
    """Find a command of this environment, whether or not it is activated."""
    return str(pathlib.Path(sys.executable).with_name(name))


def environment(**extra: str) -> dict[str, str]:
    """Return an environment that points at no real cloud and at no proxy."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith('OS_') and not name.lower().endswith('_proxy')
    }
    return {**kept, **extra}


class Processes:
    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def log(self, name: str) -> pathlib.Path:
        return self.folder / f'{name}.log'

    def start(
        self,
        name: str,
        command: Sequence[object],
        env: Mapping[str, str] | None = None,
    ) -> None:
        with self.log(name).open('ab') as log:
            self.running[name] = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.folder,
                env=environment(**env or {}),
                # serve.py exits when its stdin closes, so the servers end even
                # if this process is killed.
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until(
        self, name: str, ready: Callable[[], object], seconds: float = 180
    ) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            exited = self.running[name].poll() is not None
            if exited or time.monotonic() > deadline:
                log = self.log(name).read_text(errors='replace')
                raise SandboxError(
                    f'{name} did not start. Its log ends:\n{log[-3000:]}'
                )
            time.sleep(0.1)

    def kill(self, *names: str) -> None:
        """SIGKILL processes and their children. Their data is disposable."""
        doomed = {n: self.running[n] for n in names if n in self.running}
        for process in doomed.values():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        for name, process in doomed.items():
            process.communicate()
            del self.running[name]
        # Wait for the children too, which may still hold a listening port.
        deadline = time.monotonic() + 2
        for process in doomed.values():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                while time.monotonic() < deadline:
                    os.killpg(process.pid, 0)
                    time.sleep(0.02)

    def kill_all(self) -> None:
        self.kill(*self.running)
