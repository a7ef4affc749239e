"""A model as a graph: its nodes, their types, and the one way to change it."""
