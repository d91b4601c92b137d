---
upgrade:
  - |
    This release cannot run beside 1.0, and you cannot go back to 1.0. What 1.0
    and 1.1 stored is kept. Back Neutron's database up, run ``neutron-db-manage
    upgrade heads``, and stop every old Neutron process before you start a new
    one. Going back to the in-tree plugin works as before.
  - |
    The ``openstack`` commands need a server of 1.1 or later. Upgrade the
    servers first, or keep the old client until you have.
  - |
    A pin, which is withdrawn capacity that is still in use, always reserves.
    The pins with no traits that 1.0 made are no longer kept in that form. If
    your Placement is older than 14, set ``[rp_sync] reserve_withdrawn = false``
    before you upgrade; it is the default on Neutron 26.
