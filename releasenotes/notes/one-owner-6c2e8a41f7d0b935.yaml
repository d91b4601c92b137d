---
upgrade:
  - |
    ``prune.host_alive`` is gone from a provider's REST reply. Nothing decided
    by it. Use ``prune.refusal`` and ``prune.forcible``.
  - |
    ``capacity list -f value`` and ``-f csv`` end with two more columns,
    ``Reserved`` and ``Closed``, as every other format does. A script that counts
    columns from the end should name its columns with ``-c``.
  - |
    The plugin refuses to load on a Neutron that lacks one of the internals that
    it hooks into, and names it. Neutron 26 to 29 have them all.
fixes:
  - |
    Where agents share a hypervisor, the sync, the API and admission now agree
    on which of them owns a provider, and on why it is closed. An agent that has
    stopped sending ``resource_provider_bandwidths`` no longer outranks one that
    sends it.
  - |
    A provider whose capacity waits to move to a hypervisor that Placement lacks
    is no longer shown as an orphan.
  - |
    A withdrawn provider that was moved to another tree in Placement is now
    withdrawn there, and not only closed.
  - |
    ``sdk.AgentResourceSync.fetch`` finds a chassis whose name has a dot.
