---
upgrade:
  - |
    A prune now asks Nova, and is refused while nova-compute runs on the
    provider's host, or while Nova does not answer. It used to put servers there
    into ERROR. The user in ``[nova]`` needs the ``admin`` role. A script that
    prunes on live hosts and then sends a SIGHUP needs ``--force``, which has
    the new policy rule ``force_prune``.
