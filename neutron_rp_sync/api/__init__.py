"""The REST resources, one module each. The plugin checks policy first."""
