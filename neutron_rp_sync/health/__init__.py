"""Whether all is well, from the database alone."""
