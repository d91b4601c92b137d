"""The openstackclient plugin.

``openstack`` imports these modules on every call. To keep that fast, they must
import no server code, and no package that the client has not loaded already.
"""
