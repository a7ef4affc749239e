"""`laplace` and `optimize` for multilevel models, by a nested approximation.

The inner unknowns, which are the effects and the coefficients, get a normal curve for each value of the few outer
ones. Its volume gives the outer ones' marginal density (Rue, Martino and Chopin, 2009).
"""
