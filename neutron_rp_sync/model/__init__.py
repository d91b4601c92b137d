"""Values, and functions of values. Nothing here does I/O."""
