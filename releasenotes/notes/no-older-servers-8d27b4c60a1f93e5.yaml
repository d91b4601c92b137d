---
prelude: >
  Release 1.1 warned of most of what breaks a guarantee, while Nova went on
  selling. This release protects by default: it closes capacity on which no port
  can bind, and reserves what ports were promised. Neither can be turned off.
upgrade:
  - |
    This release cannot run beside 1.0 or 1.1, and you cannot go back to either.
    What they stored is kept. Follow :ref:`the steps <upgrade>`, which stop every
    old Neutron process before a new one starts.
  - |
    The ``openstack`` commands no longer work with a server of 1.0 or 1.1. Keep
    the old client until the servers are upgraded.
  - |
    The server needs requests 2.32.2 or later and oslo.upgradecheck, and the
    client python-dateutil. pip installs them; add them to a package of your own.
  - |
    The pins with no traits that 1.0 made now reserve as any other pin does. A
    pin is withdrawn capacity that is still in use. You need do nothing.
  - |
    ``[rp_sync] reserve_withdrawn`` now applies to closed capacity too. If your
    Placement is older than 14, set it to false before you upgrade, or servers
    cannot be evacuated from a dead host. False is the default on Neutron 26.
