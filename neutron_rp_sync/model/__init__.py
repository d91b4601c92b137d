"""Value types and pure functions. Nothing in this package does I/O."""
