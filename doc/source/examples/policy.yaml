get_agent_resource_sync: role:reader
plan: role:reader
get_agent_resource_provider: role:reader
get_agent_resource_event: role:reader
get_agent_resource_metric: role:reader
get_agent_resource_capacity: role:reader
get_agent_resource_fit:hosts: role:reader
