"""The only code that speaks to Nova. It reads, and never writes."""
