---
features:
  - |
    ``neutron_rp_sync.sdk`` has an openstacksdk resource for each REST resource.
  - |
    ``neutron-status upgrade check`` checks the plugin's configuration, its
    tables and its access to Nova.
