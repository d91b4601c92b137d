"""Start a control plane in a scratch folder, and clean up after it."""

import contextlib
import pathlib
import shutil
import signal
import tempfile

import psutil

from tests.harness.cloud import Cloud

# Those that run in this process.
clouds = []


@contextlib.contextmanager
def running(form, cloud_class=Cloud, **options):
    # Not pytest's tmp_path: the path of a unix socket must be short.
    with tempfile.TemporaryDirectory(prefix='rp-sync-') as folder:
        plane = form(pathlib.Path(folder), **options)
        cloud = cloud_class(plane)
        clouds.append(cloud)
        try:
            plane.start_backends()
            yield cloud
        finally:
            plane.stop()
            clouds.remove(cloud)


def _end_with_our_servers(number, frame):
    """Raise nothing: a test, or the client in it, might catch that."""
    children = psutil.Process().children(recursive=True)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    psutil.wait_procs(children, timeout=2)
    for cloud in clouds:
        shutil.rmtree(cloud.plane.folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


# Each server has a session of its own, so no signal to ours reaches it.
signal.signal(signal.SIGTERM, _end_with_our_servers)
