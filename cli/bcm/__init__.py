"""Bayesian models in the notation of *Statistical Rethinking*, fitted with Stan."""

__version__ = "0.1.0"
