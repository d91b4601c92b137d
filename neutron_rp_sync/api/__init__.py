"""The REST resources. ``Resource`` enforces policy before each call."""
