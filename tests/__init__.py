# Before Neutron: its imports swap http.server's classes for eventlet's, and
# a server built on those never answers.
import neutron_rp_sync.sandbox.serve  # noqa: F401
import tests.harness.loopback.sitecustomize
import tests.harness.proxy  # noqa: F401
