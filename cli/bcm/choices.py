"""The named options that both the command line and the library offer."""

METHODS = ("sample", "laplace", "optimize", "grid")
ENGINES = ("embedded", "cmdstan")
CRITERIA = ("psis", "waic")
