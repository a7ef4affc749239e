"""One linear model, from the right side of one formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bcm.formulas.curves import gaussian_process, smooth
from bcm.formulas.defaults import Defaults
from bcm.formulas.design import Column, Geometry, design
from bcm.formulas.draft import Draft, Line, Part, added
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

    def sum_of(self, whole: Terms) -> str:
        by_kind: dict[str, list[Term]] = {}
        for term in whole.terms:
            by_kind.setdefault(self._kind(term, whole), []).append(term)
        calls = {kind: [whole.variables[term[0]] for term in terms] for kind, terms in by_kind.items()}
        offsets = [self._offset(call) for call in calls.get("offset", ())]
        terms = self._population(whole.only(by_kind.get("", ())))
        terms += self._estimated(whole.only(by_kind.get("unknown", ())))
        for kind, write in (*((kind, smooth) for kind in SMOOTHS), ("gp", gaussian_process)):
            terms += [x for call in calls.get(kind, ()) for x in write(call, self.draft, self.part, self.defaults)]  # type: ignore[arg-type]
        terms += [term for bar in calls.get("|", ()) for term in self.groups.terms(bar, self.part, self.defaults)]
        for call in calls.get("cs", ()):
            self.thresholds = added([self.thresholds, *self._category_specific(call)], "-")
        for call in (call for kind in SERIES for call in calls.get(kind, ())):
            if self.series or not isinstance(call, Call):
                raise SpecError("a formula has one term for its series", call.span, "join them as arma(p = , q = ).")
            self.series = call
        return added(terms + offsets)

    def _kind(self, term: Term, whole: Terms) -> str:
        nodes = [whole.variables[name] for name in term]
        for node in nodes:
            is_foreign = is_call(node, *SPECIALS) and not self.draft.request.has_brms_terms
            if isinstance(node, Call) and (is_foreign or is_call(node, *_UNSUPPORTED)):
                hint = "write t2() for a smooth of several columns." * is_call(node, "te", "ti")
                hint = "it is a term of brms: write brm(...), or a bare formula." if is_foreign else hint
                raise SpecError(f"{node.function.name}() is not supported here", node.function.span, hint)
            for inner in (
                each for each in list(within(node))[1:] if is_call(each, *SPECIALS) and not is_call(node, "|")
            ):
                raise SpecError(f"{inner.span.text} is not supported inside another call", inner.span)
            if isinstance(node, Call) and is_call(node, "|", "offset", *set(SPECIALS) - set(UNKNOWNS)):
                if len(term) > 1:
                    hint = "write s(x, by = g)." * is_call(node, *SMOOTHS)
                    raise SpecError(f"{node.span.text} cannot be part of an interaction", node.span, hint)
                return node.function.name
        return "unknown" if any(is_call(node, *UNKNOWNS) for node in nodes) else ""

    def _offset(self, call: Expression) -> str:
        value = needed(matched(call, ["object"]), "object", call)
        self.exposure += float(np.mean(self.draft.frame.numbers(value, "an offset")))
        return self.draft.operand(value, "an offset")

    def _columns(self, terms: Terms) -> list[Column]:
        terms = terms.reread() if self.draft.request.has_brms_terms else terms
        columns = design(terms, self.unknowns.variable, partial(self.draft.define, span=self.span))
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
        is_centred = self.is_centred and terms.has_intercept and not is_plain
        if not is_centred and (self.threshold_count or self.in_order):
            hint = 'keep it, or for a mixture write order = "none".'
            raise SpecError("this model needs its ordinary intercept", self.span, hint)
        columns = self._columns(terms)
        if terms.has_intercept and not is_centred:
            columns.insert(0, Column("Intercept", (), np.ones(self.draft.frame.row_count), self.span))
        centre = self._intercept(bool(columns)) if is_centred else ""
        slopes = list(zip(columns, self._slopes(columns, "b", is_centred), strict=True))
        products = [column.times(slope) for column, slope in slopes]
        if not is_centred:
            return products
        shifts = [f"{slope} * {column.mean}" for column, slope in slopes]
        if not self.threshold_count:
            return [self._at_zero(centre, shifts), *products]
        self.thresholds = centre
        if shifts:
            self.shift = self.draft.name(self.part.named("mean_mu"))
            comment = "the thresholds are for predictors at their means"
            self.draft.intercepts.append(Line(f"{self.shift} <- {added(shifts)}", self.span, comment))
            self.draft.show(self.part.named("b", "Intercept"), f"{centre} + {self.shift}", "Intercept")
        return products

    def _intercept(self, is_shifted: bool) -> str:
        draft, part, count = self.draft, self.part, self.threshold_count
        default = self.defaults.intercept(self.exposure)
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

    def _slopes(self, columns: list[Column], kind: str, is_centred: bool, declared: str = "") -> list[str]:
        if not columns:
            return []
        draft, geometry = self.draft, Geometry(columns, is_centred)
        slots = {column.name: self.part.slot("b", column.name) for column in columns}
        if kind != "bsp" and (found := geometry.redundancy()):
            if unheld := geometry.redundancy([name for name, slot in slots.items() if draft.priors.is_proper(slot)]):
                raise SpecError(unheld[1], unheld[0].span, _REDUNDANT)
            draft.notes.append(f"{found[1]}, so only the priors settle these coefficients")
        names = []
        for column, spread in zip(columns, geometry.spreads(), strict=True):
            prior = draft.priors.choose(slots[column.name], self.defaults.slope(spread, is_centred))
            shown = kind if column.factors else "Intercept"
            names.append(draft.parameter(self.part.named(kind, column.name), prior, column.span, shown, declared))
        return names

    def _estimated(self, terms: Terms) -> Iterator[str]:
        columns = self._columns(terms._replace(has_intercept=True))
        for column, slope in zip(columns, self._slopes(columns, "bsp", True), strict=True):
            yield self.unknowns.estimated(column, self.part, self.defaults).times(slope)

    def _category_specific(self, call: Expression) -> Iterator[str]:
        if not self.threshold_count:
            raise SpecError("cs() is for an ordinal outcome", call.span, "use the family sratio, cratio or acat.")
        columns = self._columns(expand(needed(matched(call, ["expr"]), "expr", call))._replace(has_intercept=True))
        slopes = self._slopes(columns, "bcs", True, f"vector[{self.threshold_count}]:")
        return (f"outer({' * '.join(x.factors)}, {slope})" for x, slope in zip(columns, slopes, strict=True))
