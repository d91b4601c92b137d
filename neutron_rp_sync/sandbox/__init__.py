"""A real Neutron and a real Placement on loopback, with no system package."""
