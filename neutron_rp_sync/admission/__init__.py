"""The checks that run inside Neutron's own requests."""
