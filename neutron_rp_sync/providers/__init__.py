"""Our providers as an operator sees them: the directory, disable and prune."""
