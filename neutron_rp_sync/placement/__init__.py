"""The only code that speaks to Placement."""
