"""Causal diagrams, and the effects that a model estimates."""
