"""ArviZ's functions on plain arrays, imported when first needed."""

import importlib
import sys
from functools import cache
from types import ModuleType
from typing import Any

_LABELLED_LAYER = ("xarray", "arviz_base")
_FOR_DENSITY_ESTIMATES = ("scipy.signal", "scipy.signal.windows")
_may_import_less = False


def owning_the_process() -> None:
    """The command line says so: no other code in it will want ArviZ's xarray interface."""
    global _may_import_less
    _may_import_less = True


class _Deferred(ModuleType):
    """Gives functions that import the real module when they are called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *given, **named: getattr(importlib.import_module(self.__name__), name)(*given, **named)


@cache
def array_stats() -> Any:
    """Without xarray and SciPy's signal processing, ArviZ takes under half as long to import."""
    stand_ins: dict[str, Any] = dict.fromkeys(_LABELLED_LAYER)  # None makes an import fail
    stand_ins |= {name: _Deferred(name) for name in _FOR_DENSITY_ESTIMATES}
    hidden = {name: each for name, each in stand_ins.items() if _may_import_less and name not in sys.modules}
    sys.modules.update(hidden)
    try:
        from arviz_stats.base import array_stats
    finally:
        for name in hidden:
            del sys.modules[name]
    return array_stats
