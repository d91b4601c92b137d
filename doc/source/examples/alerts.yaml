groups:
  - name: neutron-rp-sync
    rules:
      - alert: NeutronResourceSyncCritical
        expr: neutron_rp_sync_problems{level="critical"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Neutron's resource sync has the problem {{ $labels.code }}"
          description: Run "openstack network agent sync status".

      - alert: NeutronResourceSyncWarning
        expr: neutron_rp_sync_problems{level="warning"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Neutron's resource sync has the problem {{ $labels.code }}"
          description: Run "openstack network agent sync status".

      # A file that nobody refreshes goes on saying that all is well.
      - alert: NeutronResourceSyncMetricsStale
        expr: >-
          absent(neutron_rp_sync_level) or
          time() - node_textfile_mtime_seconds{file=~".*neutron_rp_sync.prom"} > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The metrics of Neutron's resource sync are missing or old

      # A host that reboots is closed too, so wait longer than that takes.
      - alert: NeutronGuaranteedCapacityClosed
        expr: neutron_rp_sync_closed_agents{reason="agent_down"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Capacity is closed, because {{ $value }} agents are down"
          description: Run "openstack network agent sync list --warning agent_down".

      - alert: NeutronGuaranteesOversold
        expr: neutron_rp_sync_oversold_providers > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} providers have less than their ports were promised"
          description: Run "openstack network agent sync status" for the servers to move.

      - alert: NeutronAllocationsWaiting
        expr: neutron_rp_sync_waiting_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: A server's allocation has not followed its ports for ten minutes
          description: Run "openstack network agent sync status" for the cause.

      - alert: NeutronGuaranteedCapacityLow
        expr: neutron_rp_sync_free < 0.1 * neutron_rp_sync_capacity
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            Less than a tenth of {{ $labels.resource_class }} is free on
            {{ $labels.kind }} {{ $labels.physnet }}
          description: Run "openstack network agent capacity list --by-host".
