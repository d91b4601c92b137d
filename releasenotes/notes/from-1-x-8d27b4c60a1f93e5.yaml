---
other:
  - |
    From 1.0 or 1.1 you can upgrade directly. These steps of release 2.0 then apply
    too:

    - Stop every old Neutron process before a new one starts, and keep the old
      client until then. The server needs requests 2.32.2 and oslo.upgradecheck, the
      client python-dateutil, and Nova microversion 2.69.
    - The first audit closes the capacity of dead, disabled and deleted agents, and
      of those that send no ``resource_provider_bandwidths``. It reserves what is
      promised and not allocated. Look at ``network agent list`` and ``allocation
      list`` first.
    - An update gets 409 if it gives a bound port a guarantee that does not fit.
    - Delete ``[rp_sync] assist_binding`` and ``sync_ovn_chassis``. Run
      ``neutron-periodic-workers`` with the ``[ovn]`` group. ``request_timeout`` takes
      the place of ``[nova] timeout``.
    - A prune asks Nova, and is refused while nova-compute may run on the host. A
      script that prunes live hosts needs ``--force``, whose policy rule is
      ``force_prune``.
    - A disabled provider keeps its totals, so read ``disabled`` or ``closed`` and not
      ``resources``. Providers of a driver that is not loaded are orphans.
    - Tables fit 80 columns and have fewer. Scripts should use ``-f`` or ``-c``.
    - ``allocation repair CONSUMER`` frees a consumer that is no server; ``--all``
      does not. ``allocation list --host`` reads only that host's ports, and with
      ``--check`` fails for an unknown host. A port with two guarantees can have two
      ``unplaced`` findings.
    - In alerts, remove ``host_mismatch`` (in Python, ``WarningCode.HOST_MISMATCH``),
      and add ``allocation_misplaced`` and ``allocation_unbound``.
      ``allocation_missing`` may be only a warning, ``orphan_capacity`` means that
      closing failed, and a dead agent that loses a provider has ``agent_down`` and
      not ``provider_conflict``.
    - A project's reader may ask ``capacity fit`` and ``usage list``. To prevent that,
      set ``get_agent_resource_fit`` and ``get_agent_resource_usage`` to
      ``rule:admin_only``. Hosts in a fit need ``get_agent_resource_fit:hosts``.
    - On OVN, a port may have a minimum packet rate, and finds no host until a chassis
      offers one.
