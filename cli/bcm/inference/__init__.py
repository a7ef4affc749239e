"""The four methods, from a bound model to a Fit."""
