"""Closing: keep new ports off a provider by reserving its capacity."""
