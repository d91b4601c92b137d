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
