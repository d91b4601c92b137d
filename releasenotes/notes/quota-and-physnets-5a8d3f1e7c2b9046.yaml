---
features:
  - |
    Neutron's quota API has ``guaranteed_egress_kbps``, ``guaranteed_ingress_kbps``
    and ``guaranteed_kpps``, all unlimited by default. ``openstack quota set`` takes
    them.
  - |
    A guaranteed port of a network with several physnets can boot on each of them.
  - |
    ``neutron-status upgrade check`` tests the role of the ``[placement]`` user too.
upgrade:
  - |
    On a network with several physnets, a port's ``resource_request`` names its own
    segment's physnet, or a trait ``CUSTOM_NEUTRON_NETWORK_<ID>``. Give the hosts of
    the other physnets a bandwidth to use them. The plugin owns all traits with that
    prefix, so rename any of your own.
  - |
    ``usage list`` ends with the column ``Limit``, in every format. A script that
    takes the last word of ``-f value`` for the physnet should name it with ``-c``.
