get_agent_resource_sync: role:reader
get_agent_resource_provider: role:reader
plan: role:reader
