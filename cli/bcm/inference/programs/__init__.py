"""Fitting a user's own Stan program, which has no graph."""
