"""What Placement has left, and where a port fits."""
