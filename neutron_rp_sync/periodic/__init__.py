"""The tasks of neutron-periodic-workers, and their last results."""
