---
fixes:
  - |
    The status is CRITICAL when any stage of the audit has not succeeded for three
    intervals. It used to say OK while the check of allocations failed. The
    report's ``audit`` has the age of each stage. Its ``age``, and the metric
    ``audit_age_seconds``, are now those of the oldest.
  - |
    The audit counts every difference in allocations, not the first 500. A damaged
    row of the plugin's is passed over, and replaced.
  - |
    The status no longer alternates when only one of two periodic workers can read
    OVN's database.
  - |
    A failed write to the history no longer fails a disable, a prune or a repair,
    and one database error no longer ends the renewal of a lease. A slow disable of
    an orphan cannot outlast its enable.
  - |
    A sync no longer reads every agent, and what is kept of a deleted agent is
    purged with its providers.
