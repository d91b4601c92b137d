"""The cloud's status and metrics, computed from Neutron's database alone."""
