"""Neutron's database holds what is owed, and who is working on it."""
