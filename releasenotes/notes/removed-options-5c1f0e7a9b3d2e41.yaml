---
upgrade:
  - |
    The options ``[rp_sync] assist_binding`` and ``sync_ovn_chassis`` are gone.
    The plugin always helps ML2 to bind, and always syncs OVN's chassis. A
    ``neutron.conf`` that sets them still loads; delete the lines. If you had
    ``sync_ovn_chassis = false``, run ``neutron-periodic-workers`` with the
    ``[ovn]`` group, and expect the bridges that ML2/OVN left behind to be
    withdrawn.
  - |
    The warning ``host_mismatch`` is gone, since such hosts bind. Remove it from
    alert rules and from ``sync list --warning``, which now refuses it. Remove
    ``neutron_rp_sync.codes.WarningCode.HOST_MISMATCH`` from your Python code.
