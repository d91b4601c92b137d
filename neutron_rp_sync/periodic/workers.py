"""Run all our background workers as one of Neutron's."""

from typing import Any

from neutron import worker


class WorkerGroup(worker.NeutronBaseWorker):
    """Runs several workers as a single worker of neutron-periodic-workers.

    With eventlet, that service's launcher starts ten workers and silently
    ignores the rest. Neutron needs most of the ten for itself.
    """

    def __init__(self) -> None:
        super().__init__(worker_process_count=0)
        self.members: list[Any] = []

    def start(self, **options: Any) -> None:
        for member in self.members:
            member.set_proctitle = self.set_proctitle
            member.start()

    def wait(self) -> None:
        for member in self.members:
            member.wait()

    def stop(self) -> None:
        for member in self.members:
            member.stop()

    def reset(self) -> None:
        for member in self.members:
            member.reset()
