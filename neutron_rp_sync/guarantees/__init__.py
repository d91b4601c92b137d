"""Ports' QoS guarantees, and the providers that they count on."""
