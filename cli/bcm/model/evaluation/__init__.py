"""A bound model in NumPy: values, the density, simulation and coordinates."""
