---
features:
  - |
    ``openstack network agent usage list`` sums the guarantees of bound ports by
    project and physnet.
  - |
    ``provider show`` and ``provider set --disable`` name every port that a
    provider carries, with its server and project. So the latter's Servers column
    counts those with no guarantee too.
  - |
    ``capacity fit`` knows routed networks, and has the new causes ``segment``
    and ``closed``.
upgrade:
  - |
    A reader of a port's project may now ask ``capacity fit``, and is told yes or
    no; in a large cloud, such readers take turns. To keep that from tenants, set
    ``get_agent_resource_fit`` to ``rule:admin_only``. Hosts and amounts need
    the new rule ``get_agent_resource_fit:hosts``: if you have overridden the first
    rule to show them to others than admins, override the new one too.
  - |
    A project's reader may list its own usage. To keep that from tenants, set
    ``get_agent_resource_usage`` to ``rule:admin_only``.
