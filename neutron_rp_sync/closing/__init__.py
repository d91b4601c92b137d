"""Which reporters and providers take no new port, and why."""
