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
_handed_out: set[int] = set()


class SandboxError(Exception):
    pass


def free_port() -> int:
    """Pick one that no client can take while its server restarts."""
    while True:
        port = random.SystemRandom().choice(_BELOW_EPHEMERAL_PORTS)
        # A port that was handed out may not be listened on yet.
        if port not in _handed_out:
            with contextlib.suppress(OSError), socket.socket() as probe:
                probe.bind((LOOPBACK, port))
                _handed_out.add(port)
                return port


def script(name: str) -> str:
    """Find a command of this environment, whether or not it is activated."""
    return str(pathlib.Path(sys.executable).with_name(name))


def environment(**extra: str) -> dict[str, str]:
    """Give an environment that points at no real cloud and at no proxy."""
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
                # Our own servers end when this closes, however we died.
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

    def kill(self, name: str) -> None:
        """End a process and its children at once: its data is scratch."""
        if process := self.running.get(name):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            del self.running[name]
            # Its children may hold its port for a moment longer.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                for _ in range(100):
                    os.killpg(process.pid, 0)
                    time.sleep(0.02)

    def kill_all(self) -> None:
        for name in reversed(list(self.running)):
            self.kill(name)
