# First: if Neutron's imports got here sooner, eventlet would make it green,
# and the proxy would never answer.
import http.server  # noqa: F401
