"""A user's data, whatever file or frame it came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that could be read in two ways. Each is an argument of `data(...)`."""

    sheet: str | None = None
    na: tuple[str, ...] | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Table:
    """Named values, each typed when it is first asked for, so that unused columns cannot cause errors.

    Numbers are float64 with NaN for a missing cell. TRUE and FALSE are numbers. Text has a NumPy `U`
    dtype with "" for a missing cell. A value has one axis, unless it comes from JSON or a mapping,
    where it may also be a scalar or a matrix, and lengths may differ.
    """

    source: str
    """What messages call it."""
    names: tuple[str, ...]
    load: Callable[[str], Array]
    row_count: int | None
    """None when the values do not all have one length."""
    labels: Mapping[str, tuple[Array | None, Array | None]] = field(default_factory=dict)
    """The row and column labels of the matrices that have any."""
    _loaded: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, name: str) -> Array:
        if name not in self._loaded:
            self._loaded[name] = self.load(name)
        return self._loaded[name]
