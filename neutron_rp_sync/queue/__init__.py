"""Stored requests, the lease on each, and the pool that runs them."""
