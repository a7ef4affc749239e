"""Importance weights, held as logarithms."""

from typing import Any


def array_stats() -> Any:
    """ArviZ's functions on plain arrays. They take a second to import."""
    from arviz_stats.base import array_stats

    return array_stats
