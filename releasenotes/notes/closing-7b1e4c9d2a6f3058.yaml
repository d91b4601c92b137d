---
features:
  - |
    Capacity on which no port can bind is closed: that of an agent or chassis
    that is dead, disabled or deleted, of a driver that has left
    ``mechanism_drivers``, and of a hypervisor that no agent names. It reopens by
    itself. Syncs and providers have the fields ``closed`` and ``closed_reason``,
    the triggers ``closed`` and ``reopened`` are new, and so is the CRITICAL
    problem ``no_agent_alive``.
  - |
    What bound ports were promised and have not allocated is added to the
    inventory's ``reserved``, so that it is not sold again. If more is promised
    than a provider has, the status is CRITICAL with ``oversold``.
  - |
    ``sync list`` and ``provider list`` take ``--closed``, and ``agent show`` has
    ``closed_reason``. Providers and capacities have the field ``reserved``, and
    the status has ``closed_agents``. The metrics ``closed_agents``, ``reserved``
    and ``oversold_providers`` are new.
upgrade:
  - |
    The first audit closes and reserves, so less may be free afterwards. Before
    you upgrade, look at ``openstack network agent list`` for agents that are dead
    or disabled, and at ``network agent allocation list``.
  - |
    A bridge no longer has the vnic traits of SR-IOV, such as ``direct``, on a
    physnet where the same host's SR-IOV agent offers bandwidth. If you use
    hardware offload on such a physnet, name it in ``[rp_sync]
    offloaded_physnets`` before you upgrade.
  - |
    A disabled provider keeps its totals and traits, with ``reserved`` equal to
    the total, where 1.1 withdrew it. The first audit rewrites those that are
    disabled. A script that took an empty ``resources`` for "disabled" should read
    ``disabled`` or ``closed``.
  - |
    The capacity of an agent that has stopped sending
    ``resource_provider_bandwidths`` is closed. To keep it, have the agent report
    it again.
  - |
    The providers of a driver that is not loaded are now listed as orphans, and
    can be pruned. ``orphan_capacity`` is raised only for an orphan that could not
    be closed. A dead agent that loses a provider to a live one has the warning
    ``agent_down``, and no longer the error ``provider_conflict``. Adjust alerts
    that relied on those.
fixes:
  - |
    A changed report clears ``resources_synced`` in the heartbeat's own
    transaction, so neither a crash nor a fault in the plugin's tables hides it.
