"""Fitting a sparse design times Gaussian effects."""
