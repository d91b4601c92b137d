"""The only code that speaks to Nova."""
