"""The record of writes, failures and operators' requests."""
