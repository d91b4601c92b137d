"""Sync the resources that Neutron agents report to Placement."""
