"""Finding the modes of a posterior, and how much of it each holds."""
