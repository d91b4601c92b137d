"""Start a control plane in a scratch folder, and clean up after it."""

import contextlib
import pathlib
import tempfile

from tests.harness.cloud import Cloud


@contextlib.contextmanager
def running(form, cloud_class=Cloud, **options):
    # Not pytest's tmp_path: the path of a unix socket must be short.
    with tempfile.TemporaryDirectory(prefix='rp-sync-') as folder:
        plane = form(pathlib.Path(folder), **options)
        try:
            cloud = cloud_class(plane)
            plane.start_backends()
            yield cloud
        finally:
            plane.stop()
