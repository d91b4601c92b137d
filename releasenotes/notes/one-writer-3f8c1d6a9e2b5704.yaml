---
prelude: >
  A server at rest now holds in Placement exactly what its ports are promised,
  with no operator. On that stand tiers that can be raised while in use, a quota,
  and guarantees on networks with several physnets.
features:
  - |
    A server's allocation follows its ports through every change of a guarantee:
    by the port's policy, its network's, or a rule. An update that fails or is
    retried no longer changes it.
  - |
    A rule that servers use can be added, changed and deleted. Neutron answered
    501; the answer is now 200, or 409 if a port would not fit.
  - |
    The status has ``waiting``, and the metrics have ``waiting_servers`` and
    ``waiting_seconds``.
upgrade:
  - |
    Run ``neutron-db-manage upgrade heads``. It only adds tables and columns.
  - |
    The audit now mends ``missing``, ``leaked`` and ``misplaced`` allocations by
    itself. To see what it will write, run ``allocation repair --all --dry-run``
    before you upgrade. Cron jobs that run ``repair --all`` should go, since they
    pass the brake that guards a restored Neutron database.
  - |
    A change of a server's guarantee gets 409 ``GuaranteeServerBusy`` while the
    server is built, moved or shelved, or a port is attached or detached. It gets
    503 ``GuaranteeUnverified`` while Placement or Nova does not answer. Have your
    automation try again later.
  - |
    A swap that does not fit gets 409 ``GuaranteeRefused``, in place of Neutron's
    ``QosPlacementAllocationConflict``. So does one that breaks ``min_unit``,
    ``max_unit`` or ``step_size``, or asks for a packet rate that the host lacks.
  - |
    The status has the new codes ``repair_needed``, which is critical, and
    ``servers_waiting`` and ``no_service_role``. To end the last, give the user in
    ``[placement]`` the ``service`` role.
  - |
    ``allocation repair`` no longer waits ten seconds. In its REST reply, ``wait``
    is 0.
  - |
    Three of Tempest's QoS scenarios assert that a first guarantee is not
    allocated, and now fail. The manual's page on testing has the exclude list.
