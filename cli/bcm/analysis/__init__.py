"""From a Fit to a table."""
