---
features:
  - |
    A guarantee that a bound port gains, by its own policy or its network's, is
    checked, reserved and then allocated. The port is not bound again.
  - |
    ``allocation repair`` places ``unplaced`` ports, and moves ``misplaced`` ones
    to the provider that carries them now. ``unbound`` is a new finding too.
upgrade:
  - |
    An update of a port, a network or a QoS rule gets 409 if it gives a bound port
    a guarantee that does not fit on its host, or if that host's provider is closed
    or its report is at fault. Hosts that report no capacity are not affected.
    Have your automation expect ``GuaranteeRefused``.
  - |
    The audit now allocates for ``unplaced`` ports of servers at rest. To see
    which those are, run ``allocation list --finding unplaced`` before you
    upgrade.
  - |
    Give the user in ``[placement]`` the ``service`` role, so that a reservation
    becomes an allocation in one request. Nova must have microversion 2.69.
  - |
    An ``unplaced`` finding now has the provider on which it can be placed, so a
    port with a bandwidth and a packet rate has two. Ports count whatever their
    ``device_owner``, and rescued and shelved servers are listed.
  - |
    The plain tables of ``allocation list`` and ``allocation repair`` show the
    amounts below the table. Other formats, and ``-c``, have them as before.
  - |
    ``allocation repair CONSUMER`` now frees a consumer that is no server, where
    1.1 left it. A script that names each listed consumer should use ``--all``,
    which still leaves those.
  - |
    ``allocation list --check`` and the status count the new findings too, as
    ``allocation_misplaced`` and ``allocation_unbound``. ``allocation_missing`` is
    critical only if the provider as a whole has too little allocated, and is
    otherwise a warning. The history has the new action ``place``. Adjust alerts
    that name these codes.
fixes:
  - |
    A change of a network's QoS policy no longer empties the ``binding:profile``
    of its ports.
  - |
    A member's edit of a port's ``device_id`` or ``device_owner`` can no longer
    make the status critical, nor cost a server its allocation in a repair.
