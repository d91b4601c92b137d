"""Reporters (agents and OVN chassis): their reports and their sync state."""
