"""The table of a saved fit, which holds the fitted rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bcm.numerics.arrays import Array
from bcm.tables.table import Table

NAMELESS = "(unused level {})"
"""Stands, by its position, for a level of which a saved fit keeps only the place."""


@dataclass(frozen=True)
class SavedTable(Table):
    """Rows keep their places in the source. Those that were filtered out are blank."""

    kept: Array | None = None
    """The positions of the rows that it holds, if not all."""
    filters: tuple[str, ...] = ()
    """Those that chose them, written out."""
    has_traits: bool = True
    """False for columns from a fit of format 1, in which a date is a number like any other, and text is untidied."""
    is_format_1: bool = False
    """The spec that goes with it means what it meant in that format."""


def has_traits(table: Table) -> bool:
    return not isinstance(table, SavedTable) or table.has_traits


def is_format_1(table: Table) -> bool:
    return isinstance(table, SavedTable) and table.is_format_1


def for_a_new_fit(table: Table) -> Table:
    """Whatever is fitted now has today's meaning."""
    return replace(table, is_format_1=False) if isinstance(table, SavedTable) else table


def with_names(levels: Sequence[str]) -> list[str]:
    return [level for at, level in enumerate(levels, start=1) if level != NAMELESS.format(at)]
