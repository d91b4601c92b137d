"""Agents and chassis: their reports, and the state of their syncs."""
