"""One agent's sync. reconcile.py has the whole path."""
