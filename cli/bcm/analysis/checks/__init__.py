"""Checks of a fit: calibration, replication and sensitivity."""
