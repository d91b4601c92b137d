---
upgrade:
  - |
    A prune now asks Nova, and is refused while nova-compute runs on the
    provider's host, or while Nova does not answer. ``--all`` and ``--host`` skip
    such providers, and exit 0. A prune used to put servers there into ERROR.
    The user in ``[nova]`` needs the ``admin`` role. A script that prunes on live
    hosts and then sends a SIGHUP needs ``--force``, or ``PUT
    .../{id}/force_prune``. That has the new policy rule ``force_prune``.
