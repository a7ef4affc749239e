"""Bayesian models in the notation of *Statistical Rethinking*, fitted with Stan.

>>> fit = bcm.fit("height ~ dnorm(mu, 8); mu ~ dnorm(170, 20)", data=frame)
>>> fit.precis()
"""

from typing import TYPE_CHECKING, Any

from bcm.errors import BcmError, BcmWarning, InputError
from bcm.version import __version__

if TYPE_CHECKING:
    from bcm.api import Fitted, check, compare, fit, load, prior, stan

__all__ = [
    "BcmError",
    "BcmWarning",
    "Fitted",
    "InputError",
    "__version__",
    "check",
    "compare",
    "fit",
    "load",
    "prior",
    "stan",
]


def __getattr__(name: str) -> Any:
    """The interface is loaded on first use, so that `bcm --help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'bcm' has no attribute '{name}'")
    import importlib

    return getattr(importlib.import_module("bcm.api"), name)


def __dir__() -> list[str]:
    return __all__
