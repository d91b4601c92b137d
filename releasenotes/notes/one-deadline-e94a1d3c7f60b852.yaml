---
upgrade:
  - |
    ``[rp_sync] request_timeout`` now limits a whole request to Nova too, with
    Keystone's token, in place of ``[nova] timeout``. Raise it if Nova needs longer
    than that for one reply.
fixes:
  - |
    While Keystone, Placement or Nova hangs or trickles, threads and sockets no
    longer pile up, and no request is sent after its caller was answered.
  - |
    When the connection to Neutron is lost, ``provider prune``, ``provider
    set``, ``resync`` and ``allocation repair`` print what they had done, and
    then the error. A prune that got no answer has the result ``unknown``.
  - |
    REST filters take codes and UUIDs in any letter case.
  - |
    ``sync history --since`` takes any usual spelling of a date and time, and
    refuses one that could mean several.
