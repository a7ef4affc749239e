"""Summaries of draws and of tables."""
