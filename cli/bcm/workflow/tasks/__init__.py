"""One function for each use case, which the command line and the Python interface both call."""
