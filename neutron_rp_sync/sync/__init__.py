"""The sync of one agent or chassis. Start reading at reconcile.py."""
