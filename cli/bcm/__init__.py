"""Bayesian models in the notation of *Statistical Rethinking*, fitted with Stan.

>>> fit = bcm.fit("height ~ dnorm(mu, 8); mu ~ dnorm(170, 20)", data=frame)
>>> fit.precis()
"""

import importlib
from typing import TYPE_CHECKING, Any

from bcm.errors import BcmError, BcmWarning, InputError
from bcm.version import __version__

if TYPE_CHECKING:
    from bcm.api.designs import plot_power, power, simulate
    from bcm.api.diagrams import dag, plot_dag
    from bcm.api.fitted import Fitted
    from bcm.api.several import bf, compare, link, plot, report, sim
    from bcm.api.specs import check, describe, fit, load, prior, stan, sweep, write

__all__ = ["BcmError", "BcmWarning", "Fitted", "InputError", "__version__"]
__all__ += [
    "bf",
    "check",
    "compare",
    "dag",
    "describe",
    "fit",
    "link",
    "load",
    "plot",
    "plot_dag",
    "plot_power",
    "power",
    "prior",
    "report",
    "sim",
    "simulate",
    "stan",
    "sweep",
    "write",
]


def __getattr__(name: str) -> Any:
    """The interface is loaded on first use, so that `bcm --help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'bcm' has no attribute '{name}'")
    modules = (importlib.import_module(f"bcm.api.{module}") for module in ("specs", "several", "diagrams", "designs"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
