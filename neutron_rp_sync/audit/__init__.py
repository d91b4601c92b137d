"""The periodic comparison of the whole cloud with Placement."""
