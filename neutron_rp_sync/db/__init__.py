"""The plugin's tables in Neutron's database, and transactions on them."""
