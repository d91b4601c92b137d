"""One API definition for each extension."""
