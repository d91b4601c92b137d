---
features:
  - |
    The findings ``unmet`` and ``abandoned``, and the warning ``shared_hypervisor``,
    are new. So are the status codes ``allocation_unmet`` and
    ``allocation_abandoned``.
  - |
    A crashed ``ovn-controller`` is closed with nobody listing the agents. Remove
    the job that listed them for that purpose.
upgrade:
  - |
    A port's first binding gets 409 ``GuaranteeRefused`` if Nova has not scheduled
    its guarantee and it does not fit. That concerns Zun, Kuryr and ``server create
    --network``. Give such hosts the capacity, or create the port first.
  - |
    A bound port that nothing runs on no longer has a reservation, nor has a
    router's port that does not fit. Look at ``allocation list`` after two audits.
  - |
    The first audit removes the vnic traits that a provider cannot bind:
    ``smart-nic`` without ``baremetal_smartnic``, ``remote-managed`` from a chassis
    with no ``card-serial-number``, and all others from one that has it. On a host
    with a DPU, put the bandwidth on the DPU's chassis before you upgrade.
  - |
    A bridge gives up ``direct`` beside an SR-IOV agent that maps its physnet, even
    one with no bandwidth. If you use hardware offload there, name the physnet in
    ``[rp_sync] offloaded_physnets`` before you upgrade.
  - |
    ``[rp_sync] reserve_withdrawn`` has no default. If it is not set, the plugin
    finds out what Placement does, with a provider named ``neutron-rp-sync probe``
    that exists for a moment each day. You can remove the option.
  - |
    At most three fits run at once, and one for each project. Others get 503
    ``AgentResourceFitBusy``, an admin's too. Have scripts ask one after another.
  - |
    Each Neutron process opens a second pool of database connections, with the
    options of ``[database]``. Check MariaDB's ``max_connections``: allow up to
    ``max_pool_size`` more for each process.
  - |
    ``no_agent_alive`` and its brake count only enabled agents. A bare-metal port
    that no driver binds is no longer listed as ``unbound``. You need do nothing.
fixes:
  - |
    A port of a DPU or a smart NIC is counted and allocated on its own card. A
    drained NIC no longer refuses a guarantee while another is open.
  - |
    A lock on the plugin's tables no longer stops heartbeats.
