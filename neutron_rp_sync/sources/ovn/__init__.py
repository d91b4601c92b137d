"""OVN chassis as reporters."""
