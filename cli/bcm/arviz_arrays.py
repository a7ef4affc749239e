"""ArviZ's functions on plain arrays, imported when first needed."""

import sys
from typing import Any

_LABELLED_LAYER = ("xarray", "arviz_base")
_may_skip_labelled_layer = False


def owning_the_process() -> None:
    """The command line says so: no other code in it will want ArviZ's xarray interface."""
    global _may_skip_labelled_layer
    _may_skip_labelled_layer = True


def array_stats() -> Any:
    """ArviZ runs without xarray, and then takes half as long to import."""
    hidden = [name for name in _LABELLED_LAYER if _may_skip_labelled_layer and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        from arviz_stats.base import array_stats
    finally:
        for name in hidden:
            del sys.modules[name]
    return array_stats
