"""The openstackclient plugin.

``openstack`` imports these modules on every call. They import nothing of the
server, and no package that the client has not loaded already.
"""
