"""Bayes factors: hypotheses become models, and the ratio of their evidence becomes a table."""
