---
upgrade:
  - |
    ``neutron-db-manage upgrade heads`` adds the index
    ``ix_rp_sync_binding_host`` to Neutron's table ``ml2_port_bindings``.
  - |
    ``allocation list --host HOST --check`` exits 1 if the host has no provider.
    Correct the names in your monitoring.
  - |
    ``allocation list --host`` reads only the ports that are bound on that host.
    A port that is bound elsewhere, and names one of the host's providers, is
    listed without ``--host``.
fixes:
  - |
    The cost of one server's repair no longer grows with the ports of the cloud,
    nor with the leaks on its provider.
