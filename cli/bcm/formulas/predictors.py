"""One linear model, from the right side of one formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bcm.formulas.curves import gaussian_process, smooths
from bcm.formulas.defaults import Defaults
from bcm.formulas.design import Column, Geometry, design, side_by_side
from bcm.formulas.draft import Draft, Line, Part, added, listed
from bcm.formulas.groups import Groups
from bcm.formulas.parsing import is_call, matched, needed, within
from bcm.formulas.priors import Prior, stacked
from bcm.formulas.terms import SERIES, SMOOTHS, SPECIALS, UNKNOWNS, Term, Terms, expand
from bcm.formulas.unknowns import Unknowns
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression

_UNSUPPORTED = (
    *("te", "ti", "car", "sar", "cosy", "unstr", "fcor", "mm", "mmc", "re", "Error", "C", "strata", "frailty"),
    *("ar1", "us", "diag", "toep", "ou", "rr"),
)
_WIDE = 48
"""From about this many slopes, a regression is rotated and fits three times as fast. That needs each coefficient to be
a parameter, so the design is then written as one centred matrix, which is also quicker to check."""
_REDUNDANT = "remove a term, merge levels, or hold the coefficients in with a prior such as normal(0, 1), class = b."


@dataclass
class Predictor:
    draft: Draft
    groups: Groups
    unknowns: Unknowns
    part: Part
    defaults: Defaults
    span: Span
    is_centred: bool = True
    """Whether the intercept's prior is for predictors at their means."""
    threshold_count: int = 0
    """Of an ordinal outcome, whose thresholds take the intercept's place."""
    has_ordered_thresholds: bool = False
    exposure: float = 0
    """The mean of what is added to the linear model, as an offset is."""
    in_order: Callable[[Prior], str] | None = None
    """Makes the intercept the next element of an ordered vector."""
    thresholds: str = field(default="", init=False)
    shift: str = field(default="", init=False)
    """What the population's terms add up to at their predictors' means, which the thresholds are measured from."""
    series: Call | None = field(default=None, init=False)
    has_constant: bool = field(default=True, init=False)
    unpooled: list[Column] = field(default_factory=list, init=False)
    """The columns so far whose coefficients nothing but the data tells apart."""

    def sum_of(self, whole: Terms) -> str:
        draft, part, defaults = self.draft, self.part, self.defaults
        by_kind: dict[str, list[Term]] = {"": [], "unknown": []}
        for term in whole.terms:
            by_kind.setdefault(self._kind([whole.variables[name] for name in term]), []).append(term)

        def calls(*kinds: str) -> list[Call]:
            nodes = (whole.variables[term[0]] for kind in kinds for term in by_kind.get(kind, ()))
            return [node for node in nodes if isinstance(node, Call)]

        offsets = list(map(self._offset, calls("offset")))
        terms = self._population(whole.only(by_kind[""]))
        terms += self._estimated(whole.only(by_kind["unknown"]))
        terms += smooths(calls(*SMOOTHS), draft, part, defaults, partial(self._slopes, kind="bs"))
        terms += [term for call in calls("gp") for term in gaussian_process(call, draft, part, defaults)]
        terms += [term for bar in calls("|") for term in self.groups.terms(bar, part, defaults)]
        for call in calls("cs"):
            self.thresholds = added([self.thresholds, *self._category_specific(call)], "-")
        for call in calls(*SERIES):
            if self.series:
                raise SpecError("a formula has one term for its series", call.span, "join them as arma(p = , q = ).")
            self.series = call
        return added(terms + offsets)

    def _kind(self, nodes: list[Expression]) -> str:
        """Of the term that multiplies these. It is blank for ordinary columns."""
        for call in (node for node in nodes if isinstance(node, Call)):
            name = call.function.name
            if name in SPECIALS and not self.draft.request.has_brms_terms:
                hint = "it is a term of brms: write brm(...), or a bare formula."
                raise SpecError(f"{name}() is not supported here", call.function.span, hint)
            if name in _UNSUPPORTED:
                hint = "write t2() for a smooth of several columns." * (name in ("te", "ti"))
                raise SpecError(f"{name}() is not supported", call.function.span, hint)
            if name == "poly" and sum(not key or key.name == "degree" for key, _ in call.arguments) > 2:
                raise SpecError(
                    "poly() of several columns is not supported", call.span, "write poly(x, 2) * poly(z, 2)."
                )
            if name != "|" and (inner := [x for x in within(call) if x is not call and is_call(x, *SPECIALS)]):
                raise SpecError(f"{inner[0].span.text} is not supported inside another call", inner[0].span)
            if name in ("|", "offset", *SPECIALS) and name not in UNKNOWNS:
                if nodes[1:]:
                    hint = "write s(x, by = g)." * (name in SMOOTHS)
                    raise SpecError(f"{call.span.text} cannot be part of an interaction", call.span, hint)
                return name
        return "unknown" if any(is_call(node, *UNKNOWNS) for node in nodes) else ""

    def _offset(self, call: Expression) -> str:
        value = needed(matched(call, ["object"]), "object", call)
        self.exposure += float(np.mean(self.draft.frame.numbers(value, "an offset")))
        return self.draft.operand(value, "an offset")

    def _columns(self, terms: Terms) -> list[Column]:
        terms = terms.reread() if self.draft.request.has_brms_terms else terms
        columns = design(terms, self.unknowns.variable, self.draft)
        for column in columns:
            self.draft.places.setdefault(column.factors[0], column.span)
            if not (finite := np.isfinite(column.values)).all():
                rows = self.draft.frame.places(~finite)
                raise SpecError(f"'{column.name}' is not a finite number{rows}", column.span, "filter those rows out.")
        return columns

    def _population(self, terms: Terms) -> list[str]:
        """`0 + Intercept` asks for an intercept that is an ordinary coefficient."""
        is_plain = ("Intercept",) in terms.terms and "Intercept" not in self.draft.frame.table.names
        if is_plain:
            terms = terms.only(term for term in terms.terms if term != ("Intercept",))._replace(has_intercept=True)
        is_centred = self.has_constant = self.is_centred and terms.has_intercept and not is_plain
        if not is_centred and (self.threshold_count or self.in_order):
            hint = 'keep it, or for a mixture write order = "none".'
            raise SpecError("this model needs its ordinary intercept", self.span, hint)
        columns = self._columns(terms)
        if terms.has_intercept and not is_centred:
            columns.insert(0, Column("Intercept", (), np.ones(self.draft.frame.row_count), self.span))
        centre = self._intercept(bool(columns)) if is_centred else ""
        slopes = self._slopes(columns, "b")
        if len(columns) >= _WIDE:
            matrix, vector = self._as_product(columns, slopes)
            products, shifts = [f"{matrix} %*% {vector}"], [f"sum(colMeans({matrix}) * {vector})"]
            if is_centred and not self.threshold_count:
                self._at_zero(centre, shifts)
                return [centre, f"center({matrix}) %*% {vector}"]
        else:
            pairs = list(zip(columns, slopes, strict=True))
            products = [column.times(slope) for column, slope in pairs]
            shifts = [f"{slope} * {column.through('mean')}" for column, slope in pairs if is_centred]
        if not is_centred:
            return products
        if not self.threshold_count:
            return [self._at_zero(centre, shifts), *products]
        self.thresholds = centre
        if shifts:
            self.shift = self.draft.name(self.part.named("mean_mu"))
            comment = "the thresholds are for predictors at their means"
            self.draft.intercepts.append(Line(f"{self.shift} <- {added(shifts)}", self.span, comment))
            self.draft.show(self.part.named("b", "Intercept"), f"{centre} + {self.shift}", "Intercept")
        return products

    def _as_product(self, columns: list[Column], slopes: list[str]) -> tuple[str, str]:
        """The names of the design, and of its slopes' vector."""
        draft, matrix = self.draft, side_by_side(columns)
        if matrix != columns[0].matrix:
            matrix = draft.define(self.part.named("X"), matrix, self.span)
        vector = draft.name(self.part.named("slopes"))
        draft.intercepts.append(Line(f"{vector} <- {listed(slopes)}", self.span))
        return matrix, vector

    def _intercept(self, is_shifted: bool) -> str:
        draft, part, count = self.draft, self.part, self.threshold_count
        default = self.defaults.intercept(-self.exposure if count else self.exposure)  # thresholds rise with an offset
        coefs = [str(k) for k in range(1, count + 1)] or [""]
        prior = stacked([draft.priors.choose(part.slot("Intercept", coef), default) for coef in coefs], self.span)
        if self.in_order:
            return self.in_order(prior)
        declared = f"{'ordered' if self.has_ordered_thresholds else 'vector'}[{count}]:" if count else ""
        wanted = part.named("Intercept") if is_shifted else part.named("b", "Intercept")
        return draft.parameter(wanted, prior, self.span, None if is_shifted else "Intercept", declared)

    def _at_zero(self, centre: str, shifts: list[str]) -> str:
        if not (shifts or self.in_order):
            return centre
        name = self.draft.name(wanted := self.part.named("b", "Intercept"))
        value = added([centre, *shifts], "-")
        comment = f"{centre} is at the predictors' means" if shifts else ""
        self.draft.intercepts.append(Line(f"{name} <- {value}", self.span, comment))
        self.draft.show(wanted, name, "Intercept")
        return name

    def _slopes(self, columns: list[Column], kind: str, declared: str = "") -> list[str]:
        if not columns:
            return []
        if kind == "bsp":  # its columns only stand in for what is estimated
            spreads = Geometry(columns, is_centred=True).spreads()
        else:
            self.unpooled += columns
            spreads = self._identified(Geometry(self.unpooled, self.has_constant)).spreads()[-len(columns) :]
        draft, names = self.draft, []
        for column, spread in zip(columns, spreads, strict=True):
            prior = draft.priors.choose(
                self.part.slot("b", column.name), self.defaults.slope(spread, self.has_constant)
            )
            shown = kind if column.factors else "Intercept"
            names.append(draft.parameter(self.part.named(kind, column.name), prior, column.span, shown, declared))
        return names

    def _identified(self, geometry: Geometry) -> Geometry:
        if found := geometry.redundancy():
            held = [x.name for x in geometry.columns if self.draft.priors.is_proper(self.part.slot("b", x.name))]
            if loose := geometry.redundancy(held):
                raise SpecError(loose[1], loose[0].span, _REDUNDANT)
            self.draft.notes.append(f"{found[1]}, so only the priors settle these coefficients")
        return geometry

    def _estimated(self, terms: Terms) -> Iterator[str]:
        columns = self._columns(terms._replace(has_intercept=True))
        for column, slope in zip(columns, self._slopes(columns, "bsp"), strict=True):
            yield self.unknowns.estimated(column, self.part, self.defaults).times(slope)

    def _category_specific(self, call: Expression) -> Iterator[str]:
        if not self.threshold_count:
            raise SpecError("cs() is for an ordinal outcome", call.span, "use the family sratio, cratio or acat.")
        columns = self._columns(expand(needed(matched(call, ["expr"]), "expr", call))._replace(has_intercept=True))
        if not columns:
            raise SpecError("this needs a column", call.span, "write cs(x).")
        slopes = self._slopes(columns, "bcs", f"vector[{self.threshold_count}]:")
        return (f"outer({' * '.join(x.factors)}, {slope})" for x, slope in zip(columns, slopes, strict=True))
