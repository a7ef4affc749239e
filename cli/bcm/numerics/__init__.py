"""Numerical methods on plain arrays, which know nothing of models."""
