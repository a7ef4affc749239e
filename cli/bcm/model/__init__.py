"""A model as a graph: checking a spec, binding it to data, and evaluating it in NumPy.

A value is an array with one axis per dimension and then one for draws, so that a scalar parameter
broadcasts against rows by itself. Data has a single draw.
"""
