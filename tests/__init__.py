# Before Neutron: its imports swap http.server's classes for eventlet's, and
# a proxy built on those never answers.
import tests.harness.proxy  # noqa: F401
