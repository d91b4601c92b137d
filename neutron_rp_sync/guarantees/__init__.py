"""What ports ask for, which provider carries them, and the ledger."""
