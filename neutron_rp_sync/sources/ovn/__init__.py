"""Sync OVN chassis in the same way as agents."""
