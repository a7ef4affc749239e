"""Draws that cost too much to make for every fit."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from bcm.model.evaluation.evaluate import Draws
from bcm.numerics.arrays import Array


class Deferred(Mapping[str, Array]):
    """Draws, of which some are made only when they are first asked for."""

    def __init__(self, known: Draws, names: list[str], make: Callable[[], dict[str, Array]]) -> None:
        self._known, self._names, self._make = known, names, make

    @cached_property
    def _made(self) -> dict[str, Array]:
        return self._make()

    def __getitem__(self, name: str) -> Array:
        return self._made[name] if name in self._names else self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names or name in self._known

    def __iter__(self) -> Iterator[str]:
        return iter([*self._known, *self._names])

    def __len__(self) -> int:
        return len(self._known) + len(self._names)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Array]]]:
        return dict, (dict(self),)
