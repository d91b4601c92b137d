"""Neutron's database holds what is pending, and who is working on it."""
