---
features:
  - |
    Minimum packet rates work on OVN. A chassis takes the agent's
    ``resource_provider_packet_processing_*`` options in ``ovn-cms-options``.
upgrade:
  - |
    On OVN, Neutron now accepts a ``minimum-packet-rate`` rule for a port. Such
    a port finds no host until a chassis offers a rate.
