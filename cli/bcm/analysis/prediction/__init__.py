"""`link`, `sim` and `contrast`."""
