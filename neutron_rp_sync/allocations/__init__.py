"""Allocations that differ from their ports: find and repair them."""
