"""A user's program with its data, and its fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, NoReturn

from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit, Posterior
from bcm.language.source import Source
from bcm.language.stan_outline import Outline
from bcm.model.problem import Problem
from bcm.numerics.arrays import Array
from bcm.tables.table import NO_TABLE, Table

LOG_LIKELIHOOD = "log_lik"
_MOST_SHOWN = 50  # chosen: a screenful


class UserProgram(NamedTuple):
    source: Source
    """With what it includes written in."""
    data: Mapping[str, Array]

    def roles(self) -> str:
        return _roles(self.source)


class Scored(NamedTuple):
    """The data that log_lik is the density of."""

    name: str
    values: Array
    is_discrete: bool


def needs_a_spec(source: Source) -> InputError:
    hint = "on a Stan program, use precis, export, contrast, compare, or plot with --kind precis, trace or pairs."
    return InputError(f"this needs a spec, and {source.name} is a Stan program", hint)


@dataclass(frozen=True, kw_only=True)
class ProgramFit(Fit):
    """Goes wherever a fit does. Whatever asks for its problem is refused, in the user's terms."""

    problem: Problem = field(init=False, repr=False, compare=False)
    name: str
    """Of the program's file."""
    scored: Scored | None = None
    log_ratio: Array | None = None
    """Of the posterior to the approximation, at each of its draws."""

    # Without a graph, these are as for any named draws.
    quantities = Posterior.quantities
    reported = Posterior.reported
    values = Posterior.values
    by_element = Posterior.by_element
    axes = Posterior.axes
    shown_labels = Posterior.shown_labels

    def __getattr__(self, name: str) -> NoReturn:
        raise needs_a_spec(self.source) if name == "problem" else AttributeError(name)

    @property
    def source(self) -> Source:
        return Source(self.name, self.program)

    @property
    def saved_table(self) -> Table:
        """A program's data is not kept."""
        return NO_TABLE

    def roles(self) -> str:
        return _roles(self.source)

    @property
    def title(self) -> str:
        first = self.program.lstrip().partition("\n")[0]
        return first.lstrip("/ ").strip() if first.startswith("//") else ""

    @cached_property
    def parameters(self) -> list[str]:
        computed = Outline(self.program).declared("transformed parameters", "generated quantities")
        return [name for name in self.draws if name not in computed]

    @property
    def headline(self) -> list[str]:
        """What is computed from the parameters is shown if it is short."""
        short = [name for name, draws in self.draws.items() if math.prod(draws.shape[:-1]) <= _MOST_SHOWN]
        return [*self.parameters, *(n for n in short if n not in (*self.parameters, LOG_LIKELIHOOD))] or self.quantities


def _roles(source: Source) -> str:
    return f"a Stan program; parameters {listing(list(Outline(source.text).declared('parameters')), most=12) or 'none'}"
