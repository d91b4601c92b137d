"""Questions about the whole cloud."""
