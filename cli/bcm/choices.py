"""The named options that both the command line and the library offer."""

METHODS = ("sample", "laplace", "optimize", "grid")
ENGINES = ("embedded", "cmdstan")
SAMPLERS = ("auto", "nuts")
CRITERIA = ("psis", "waic")
DEFAULT_RUNS = 200
"""Of calibration: a chosen budget."""
LAYOUT = ("sheet", "separator", "skip", "encoding")
"""The reading options that describe one file, where the others are conventions that new rows share with the fit."""
PIECES_FOLDER = ".pieces"
WEIGHTINGS = ("akaike", "stacking")
DEFAULT_STUDIES, DEFAULT_THRESHOLD = 500, 0.95
"""Of `power`, which is then known to about 0.02."""
