"""The evidence of a model whose prior is cut down to a region and scaled up again to 1.

Linear inequalities become bounds on parameters, so that a region is integrated as well when it holds 1e-500 of
the mass as when it holds half. Other inequalities are left for draws to meet.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bcm.analysis.bayes_factor.linear import Linear, linear_forms, margin
from bcm.analysis.bayes_factor.statements import Piece
from bcm.analysis.bayes_factor.surgery import Surgery
from bcm.errors import InputError
from bcm.inference.evidence import EXACT, Integrator
from bcm.inference.evidence.integrand import FAIR_ERROR, FINE_ERROR, Evidence, Inside, rarely_inside
from bcm.inference.posterior import generator
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.distributions.truncation import log_mass
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.evaluation.simulate import complete_draws
from bcm.model.graph.expressions import Expr
from bcm.model.queries.hierarchy import pooled_priors
from bcm.numerics.arrays import Array
from bcm.numerics.special import log_sum_exp
from bcm.numerics.weights import log_mean

_MOST_INEQUALITIES = 2000
"""A chosen budget, since eliminating an element can square their number."""
_NEGLIGIBLE = 1e-4
"""A part with a smaller share moves the log by a twentieth of `FINE_ERROR` at most."""
_MOST_BOUNDED = 200
"""A chosen budget: each becomes a parameter of its own in the program."""
_EASILY_COUNTED = 0.1
"""Chosen: at this share, counting n draws gives the log an error of 3 / sqrt(n)."""
_PRIOR_BATCH_CELLS, _PRIOR_BATCHES = 1e6, 40
"""Chosen budgets: 8 MB at a time, and how often."""


class _Cut(NamedTuple):
    surgery: Surgery
    bounded: list[str]
    """The scalars whose bounds were tightened."""
    counted: Piece

    def model(self, observed: bool) -> tuple[Bound, Inside | None]:
        bound = self.surgery.finish([*self.bounded, *sides_of([self.counted])], None if observed else [])
        return bound, partial(_inside, bound, self.counted) if self.counted else None


def sides_of(pieces: Iterable[Piece]) -> list[str]:
    return [name for piece in pieces for comparison in piece for name in comparison[:2]]


def restricted_evidence(integrator: Integrator, bound: Bound, pieces: list[Piece], text: str, purpose: str) -> Evidence:
    joint, prior = [], []
    for at, piece in enumerate(pieces):
        if (cut := _cut(bound, piece, as_bounds=True)) is None:
            continue
        prior.append(_one_of_all_orders(bound, piece) or _prior_mass(integrator, cut, f"{purpose} prior {at}"))
        if prior[-1].log == -math.inf:
            continue
        if _is_better_counted(integrator, bound, piece):
            cut = _cut(bound, piece, as_bounds=False) or cut
        model, inside = cut.model(observed=True)
        joint.append(integrator.evidence(model, f"{purpose} {at}", inside))
    if not joint:
        raise InputError(
            f"the prior gives no probability to {text}", "is it outside the support, or at odds with itself?"
        )
    numerator, denominator = _total(joint), _total([each for each in prior if each.log > -math.inf])
    error = math.hypot(numerator.error, denominator.error)
    return Evidence(numerator.log - denominator.log, error, numerator.method, numerator.doubts + denominator.doubts)


def _total(parts: list[Evidence]) -> Evidence:
    logs = np.array([part.log for part in parts])
    log = float(log_sum_exp(logs[None])[0])
    shares = [(share, part) for share, part in zip(np.exp(logs - log), parts, strict=True) if not share < _NEGLIGIBLE]
    error = math.hypot(*(share * part.error for share, part in shares))
    method = " and ".join(dict.fromkeys(part.method for _, part in shares))
    return Evidence(log, error, method, tuple(doubt for _, part in shares for doubt in part.doubts))


def _inside(bound: Bound, piece: Piece, draws: Draws) -> Array:
    return reduce(np.logical_and, (margin(bound, comparison, draws) >= 0 for comparison in piece))


def _is_better_counted(integrator: Integrator, bound: Bound, piece: Piece) -> bool:
    """A bounded effect cannot be non-centred or integrated out, which is too high a price if many draws are inside."""
    model, draws = bound.model, integrator.fit.draws
    involved = model.parameters_of(*map(model.ref, sides_of([piece])))
    is_pooled = any(prior.name in involved for prior in pooled_priors(model))
    return is_pooled and involved <= draws.keys() and bool(_inside(bound, piece, draws).mean() > _EASILY_COUNTED)


def _cut(bound: Bound, piece: Piece, as_bounds: bool) -> _Cut | None:
    """None if the region is empty."""
    surgery, forms, counted = Surgery(bound), [], []
    for comparison, form in zip(piece, linear_forms(bound, piece), strict=True):
        if as_bounds and form and all(surgery.is_separable(element.parameter) for element in form.terms):
            forms.append(form)
        else:
            counted.append(comparison)
    rank = {parameter.name: at for at, parameter in enumerate(bound.model.parameters)}
    elements = sorted({e for form in forms for e in form.terms}, key=lambda e: (rank[e.parameter], e.cell))
    if len(elements) > _MOST_BOUNDED:
        raise InputError(f"a restriction may involve {_MOST_BOUNDED} parameters, and this one has {len(elements):,}")
    names = surgery.separate(elements)
    # Fourier-Motzkin elimination: each element is bounded by those before it, which are kept where it has room.
    for element in reversed(elements):
        parameter = surgery.parameter(names[element])
        sides = []
        for own, sign in ((parameter.lower, 1), (parameter.upper, -1)):
            limits = [form.solved_for(element) for form in forms if sign * form.terms.get(element, 0) > 0]
            if own and own.is_data:
                limits, own = [*limits, Linear(float(bound.value(own)), {})], None
            limits = _tightest(limits, sign)
            exprs = [*filter(None, [own]), *(surgery.expression(limit, names, parameter.name) for limit in limits)]
            sides.append((limits, _extreme(exprs, sign)))
        (lows, lower), (highs, upper) = sides
        surgery.put(parameter._replace(lower=lower, upper=upper))
        forms = [form for form in forms if element not in form.terms]
        forms += [high.plus(low, -1) for high in highs for low in lows]
        if len(forms) > _MOST_INEQUALITIES:
            raise InputError("this restriction has too many inequalities that share parameters")
    return _Cut(surgery, list(names.values()), tuple(counted)) if all(form.constant > 0 for form in forms) else None


def _tightest(limits: list[Linear], sign: int) -> list[Linear]:
    """Of limits that differ by a constant, one alone matters."""
    ordered = sorted(limits, key=lambda limit: sign * limit.constant)
    return list({frozenset(limit.terms.items()): limit for limit in ordered}.values())


def _extreme(exprs: list[Expr], sign: int) -> Expr | None:
    text = "pmax(a, b)" if sign > 0 else "pmin(a, b)"
    return reduce(lambda a, b: formula(text, a=a, b=b), exprs) if exprs else None


def _one_of_all_orders(bound: Bound, piece: Piece) -> Evidence | None:
    """The prior probability of a chain of K elements that are alike beforehand is 1 / K!. It has no cycle."""
    pairs = []
    for form in linear_forms(bound, piece):
        if not form or form.constant or len(form.terms) != 2 or sum(form.terms.values()):
            return None
        pairs.append(sorted(form.terms, key=form.terms.__getitem__))
    smaller, larger = (set(side) for side in zip(*pairs, strict=True))
    name, *others = {element.parameter for element in smaller | larger}
    is_chain = len(smaller) == len(larger) == len(pairs) == len(smaller | larger) - 1
    are_alike = Surgery(bound).is_separable(name) and not any(expr.dims for expr in bound.model.priors[name].inputs)
    return Evidence(-math.lgamma(len(pairs) + 2), 0.0, EXACT) if is_chain and are_alike and not others else None


def _prior_mass(integrator: Integrator, cut: _Cut, purpose: str) -> Evidence:
    """Each scalar is drawn within its bounds, and the draw weighted by the probability of those (Geweke 1991)."""
    bound, inside = cut.model(observed=False)
    priors = bound.model.priors
    if not all(priors[name].distribution.tail for name in cut.bounded):
        return integrator.evidence(bound, purpose, inside)
    limits = {p.name: {"lower": p.lower, "upper": p.upper} for p in bound.model.parameters if p.name in cut.bounded}
    within = {name: prior._replace(**limits.get(name, {})) for name, prior in priors.items()}  # type: ignore[arg-type]
    confined = bound.with_model(replace(bound.model, factors=tuple(within.values())))

    def log_share(evaluate: Evaluator) -> Array:
        total = np.zeros(1)
        for name in cut.bounded:
            for factor, sign in ((within[name], 1), (priors[name], -1)):
                ends = [evaluate(limit) if limit else None for limit in (factor.lower, factor.upper)]
                if factor.lower or factor.upper:
                    with np.errstate(all="ignore"):
                        total = total + sign * log_mass(factor.distribution, [*map(evaluate, factor.arguments)], *ends)
        return np.where(np.isnan(total), -np.inf, total)

    if not inside and all(expr.is_data for name in cut.bounded for expr in within[name].inputs):
        return Evidence(float(log_share(Evaluator(bound, {}))[0]), 0.0, EXACT)
    rng, log_weights = generator(integrator.fit.settings.seed, purpose), np.empty(0)
    count = int(np.clip(_PRIOR_BATCH_CELLS / Coordinates(bound).size, 500, 20_000))  # chosen limits
    for batch in range(_PRIOR_BATCHES):
        draws = complete_draws(confined, {}, rng, count)
        more = np.where(inside(draws) if inside else np.ones(count, bool), log_share(Evaluator(bound, draws)), -np.inf)
        log, error = log_mean(log_weights := np.append(log_weights, more))
        is_too_slow = error > FAIR_ERROR * math.sqrt(_PRIOR_BATCHES / (batch + 1)) and not inside
        if error < (FINE_ERROR if batch < 10 else FAIR_ERROR) or is_too_slow:
            break
    if is_too_slow:
        return integrator.evidence(bound, purpose)
    return Evidence(log, error, "prior draws", rarely_inside(int(np.isfinite(log_weights).sum())))
