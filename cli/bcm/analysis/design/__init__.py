"""Studies that have yet to be run: their rows, their true parameters, their data and their power."""
