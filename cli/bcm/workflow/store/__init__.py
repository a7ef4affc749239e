"""Saved fits, and the files around them."""
