"""What a call asks for, whichever function of R it was written for."""

from dataclasses import dataclass, field
from typing import Any

from bcm.formulas.families import Mixture
from bcm.formulas.notation import code, stan_name
from bcm.formulas.terms import Terms, expand
from bcm.language.source import SpecError
from bcm.language.syntax import Call, Expression, Name, names_in
from bcm.tables.table import Table


@dataclass
class Outcome:
    response: Expression
    right: Expression
    """The right side of its formula."""
    additions: dict[str, Call]
    """What stands after the bar on the left: `trials(n)`, `cens(c)` and so on."""
    mixture: Mixture | None = None
    """None until the call's `family` is put in."""
    formulas: dict[str, tuple[Name, Expression]] = field(default_factory=dict)
    """The right sides for other parameters. For one that is fixed, its value."""
    fixed: set[str] = field(default_factory=set)
    nonlinear: set[str] = field(default_factory=set)
    """The parameters whose right side is arithmetic."""
    is_centred: bool = True
    precision: Expression | None = None
    """The `weights` of `lm`, which divide the variance."""

    @property
    def name(self) -> str:
        return stan_name(code(self.response))

    def terms(self, right: Expression, table: Table) -> Terms:
        """A dot stands for the columns that are not on the left. A matrix from a file of its own is none."""
        left = {name.name for node in (self.response, *self.additions.values()) for name in names_in(node)}
        terms = expand(right, (name for name in table.names if name not in left and name not in table.labels))
        if ((own := code(self.response)),) in terms.terms:
            raise SpecError("the outcome cannot predict itself", terms.variables[own].span, "remove this term.")
        return terms


@dataclass
class Request:
    title: str
    outcomes: list[Outcome]
    fitter: str = ""
    """R's function; none for a bare formula."""
    has_residual_correlation: bool | None = None
    has_correlated_errors: bool = True
    """Of the true values behind `me()`."""
    priors: list[Expression] = field(default_factory=list)
    data: Expression | None = None
    subset: Expression | None = None
    matrices: dict[str, Expression] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    is_family_assumed: bool = False

    @property
    def has_brms_priors(self) -> bool:
        return self.fitter == "brm"

    @property
    def has_brms_terms(self) -> bool:
        return self.fitter in ("brm", "")
