"""How to fit. A setting left as None is bcm's to choose, and to change on a retry."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import ClassVar

from bcm.choices import ENGINES, METHODS, SAMPLERS
from bcm.errors import InputError, did_you_mean, listing

DEFAULT_SEED = 1
MAX_DRAW_CELLS = 500_000_000
"""Draws times parameters: 4 GB."""

_APPLIES_TO = {
    "draws": ("sample", "laplace", "grid"),
    "sampler": ("sample",),
    "chains": ("sample",),
    "warmup": ("sample",),
    "adapt_delta": ("sample",),
    "max_treedepth": ("sample",),
}
_WHOLE_NUMBERS = {  # a seed is a 32-bit integer in Stan. The other limits are chosen, to catch slips
    "seed": (0, 2**31 - 1),
    "draws": (1, 10_000_000),
    "chains": (1, 256),
    "warmup": (0, 10_000_000),
    "max_treedepth": (1, 20),
}


@dataclass(frozen=True)
class Settings:
    method: str = "sample"
    engine: str = "embedded"
    seed: int = DEFAULT_SEED
    draws: int | None = None
    chains: int | None = None
    warmup: int | None = None
    adapt_delta: float | None = None
    max_treedepth: int | None = None
    init: Mapping[str, float] = field(default_factory=dict)
    """Start values, by parameter or by element."""
    literal: bool = False
    sampler: str = "auto"
    is_brief: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for kind, known in {"method": METHODS, "engine": ENGINES, "sampler": SAMPLERS}.items():
            if (value := getattr(self, kind)) not in known:
                raise InputError(f"there is no {kind} '{value}'", did_you_mean(str(value), known, f"{kind}s"))
        for name, methods in _APPLIES_TO.items():
            if getattr(self, name) != getattr(Settings, name) and self.method not in methods:
                hint = f"it is for {listing(methods)}; add --method {methods[0]}, or leave it out."
                raise InputError(f"{option_name(name)} does not apply to the method {self.method}", hint)
        for name, (least, most) in _WHOLE_NUMBERS.items():
            number = getattr(self, name)
            if number is not None and not (isinstance(number, int) and least <= number <= most):
                raise InputError(f"{option_name(name)} must be a whole number from {least} to {most:,}, not {number}")
        if self.adapt_delta is not None and not 0 < self.adapt_delta < 1:
            raise InputError(f"--adapt-delta must be above 0 and below 1, not {self.adapt_delta}")
        if not all(map(math.isfinite, self.init.values())):
            raise InputError("--init takes finite numbers")

    @property
    def chain_count(self) -> int:
        return (self.chains or 4) if self.method == "sample" else 1  # the custom, as are 1,000 draws each

    @property
    def asks_for_nuts(self) -> bool:
        """By name, or by an option that only Stan can honour."""
        own = (self.warmup, self.adapt_delta, self.max_treedepth)
        is_tuned = any(each is not None for each in own) or bool(self.init)
        return self.sampler == "nuts" or self.engine == "cmdstan" or self.literal or is_tuned

    @property
    def draws_per_chain(self) -> int:
        return self.draws or {"sample": 1000, "optimize": 1}.get(self.method, 4000)

    def require_draws(self, least: int, refusal: str) -> None:
        if self.chain_count * self.draws_per_chain < least:
            raise InputError(
                refusal, "use --method laplace or sample." if self.method == "optimize" else "raise --draws."
            )

    def as_options(self) -> list[str]:
        """The command-line words that give these settings."""
        words = ["--method", self.method]
        for each in fields(self):
            value = getattr(self, each.name)
            if each.name == "init":
                words += [word for name, start in value.items() for word in ("--init", f"{name}={start!r}")]
            elif each.name != "method" and value != each.default:
                words += [option_name(each.name)] + ([] if value is True else [str(value)])
        return words


class BriefSettings(Settings):
    """For one of many fits, which need only be beyond doubt, and is not worth much work if it is not."""

    is_brief = True


def option_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def applies(setting: str, method: str) -> bool:
    return method in _APPLIES_TO.get(setting, METHODS)
