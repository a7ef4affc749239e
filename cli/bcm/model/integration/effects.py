"""The integration of one likelihood's effects.

Each effect is first written in terms of a standard normal parameter. An element that only one row uses
then adds to that row's variance; the others go into the cheaper of the two forms.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.checker.formula import formula
from bcm.model.evaluation.batches import in_groups, largest_matrix
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.functions.kernels import MAX_POINTS
from bcm.model.graph.building import computed, picked, times, total
from bcm.model.graph.expressions import ROWS, Dim, Expr, Literal, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.graph.restating import standardise
from bcm.model.integration.loadings import Loading, Unsuited, by_source
from bcm.model.integration.marginal_forms import ByEffects, ByRows, Form, Line, SourceDraws, is_sparse
from bcm.model.queries.gaussian_processes import is_spatial
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.model.queries.linear_form import Step, linear_in
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import forgiving_cholesky
from bcm.progress import progress_bar

MOST_DENSE_EFFECTS = 2500
"""A chosen budget: their matrix takes 50 MB, and is factorised at every step."""
_COST_OF_A_ROOT = 6
"""How many times more a K-by-K form costs when the effects are correlated across levels."""


class Integration:
    """`bound` is the model without the effects, and `whole` has both them and what the integration added."""

    def __init__(self, bound: Bound, factor: Factor, effects: Collection[str]) -> None:
        self.effects, self.factor = [p.name for p in bound.model.parameters if p.name in effects], factor
        self.draft = draft = Draft(_standard_form(bound, effects))
        model = draft.bound.model
        self.standard = [name for name in model.priors if name not in bound.model.priors]
        linear = linear_in(draft.bound, self.standard)
        others = [f for f in model.factors if f.name not in (*self.standard, factor.name)]
        if not all(map(linear.is_known, [*(e for f in others for e in f.expressions), *factor.expressions[2:]])):
            raise Unsuited("the effects are used elsewhere than in its mean")
        mean = linear.read(factor.arguments[0])
        if mean.rest:
            raise Unsuited(f"{written(linear.obstacles[0])} is not a sum of effects times coefficients")
        self.loadings = by_source(draft.bound, mean.chains)
        self.private = {source: self._coefficient(own) for source, own in self.loadings.items() if _is_private(own)}
        variances = [formula("square(x)", x=each) for each in (factor.arguments[1], *self.private.values())]
        self.sd = formula("sqrt(x)", x=total(variances)) if self.private else factor.arguments[1]
        self.counted = np.flatnonzero(np.broadcast_to(bound.holds(factor.where), bound.size(ROWS)))
        offset = mean.offset or Literal(factor.span, (), 0.0)
        self.form = self._form(Line(factor, factor.value, offset, self.sd))
        if not isinstance(self.form, ByRows):
            others.append(factor._replace(arguments=(offset, self.sd), comment="without the effects"))
        self.whole = draft.rebound()
        draft.factors = [*others, *self.form.factors]
        draft.remove_with_dependents(self.standard)
        self.bound = draft.rebound()

    @cached_property
    def shaping(self) -> list[str]:
        """The parameters on which its large matrices depend."""
        return sorted(self.whole.model.parameters_of(*self.form.matrices))

    @cached_property
    def cells(self) -> int:
        return largest_matrix(self.whole, self.form.matrices)

    def recover(self, draws: Draws, rng: np.random.Generator, groups: int | None = None) -> dict[str, Array]:
        """The effects, with at most `groups` factorisations if that is given."""
        bound, model, done = self.whole, self.whole.model, 0
        count = Evaluator(bound, draws).draw_count
        effects = {name: np.empty((*bound.shape(model.nodes[name].dims), count)) for name in self.effects}
        left = {p.name: draws[p.name] for p in model.parameters if p.name in draws}
        shared = self.shaping if groups and groups < count else list(left)
        with progress_bar("Drawing the effects") as progress:
            for members, part in in_groups(bound, left, shared, groups or count, max(self.cells, bound.size(ROWS))):
                size = len(np.arange(count)[members])
                for name, values in self._drawn(Evaluator(bound, part), size, rng).items():
                    effects[name][..., members] = values
                progress((done := done + size) / count)
        return effects

    def _drawn(self, evaluate: Evaluator, count: int, rng: np.random.Generator) -> dict[str, Array]:
        bound, model, (mean, noise_sd) = self.whole, self.whole.model, self.factor.arguments
        shapes = {name: (*bound.shape(model.nodes[name].dims), count) for name in self.standard}

        def normals(dim: Dim) -> Array:
            return rng.standard_normal((bound.size(dim), count))

        def given(sources: SourceDraws, fill: Callable[[tuple[int, ...]], Array] = np.zeros) -> Evaluator:
            standard = {name: fill(shape) for name, shape in shapes.items()}
            for source, values in sources.items():
                standard[source.name][source.part] = values
            return evaluate.extended(standard)

        def residual(sources: SourceDraws) -> Array:
            return (evaluate(self.factor.value) - given(sources)(mean))[self.counted]

        def by_row(expr: Expr) -> Array:
            return evaluate(expr)[self.counted] if expr.dims else evaluate(expr)

        for root in filter(None, (own[0].root for own in self.loadings.values())):
            evaluate(root)  # once, for all that extend this evaluator
        sources = self.form.draw(evaluate, normals, residual)
        if self.private:  # Matheron's rule again, where the covariance is diagonal
            sources |= {source: normals(source.dim) for source in self.private}
            noise = by_row(noise_sd) * rng.standard_normal((len(self.counted), count))
            solved = (residual(sources) - noise) / by_row(self.sd) ** 2
            for source, coefficient in self.private.items():
                codes = self.loadings[source][0].codes
                np.add.at(
                    sources[source],
                    self.counted if codes is None else codes[self.counted],
                    by_row(coefficient) * solved,
                )
        final = given(sources, fill=rng.standard_normal)  # parts that the mean does not use keep their prior
        return {name: final(model.ref(name)) for name in self.effects}

    def _coefficient(self, loadings: list[Loading]) -> Expr:
        """What a private source's element is multiplied by in its row."""
        parts = []
        for each in loadings:
            scale = each.scale
            if scale and each.codes is not None:
                scale = picked(scale, computed(self.factor, "element", (ROWS,), each.codes + 1.0))
            known = None if each.known is None else computed(self.factor, "loading", (ROWS,), each.known)
            parts.append(times(times(known, scale), each.weight) or Literal(self.factor.span, (), 1.0))
        return total(parts)

    def _form(self, line: Line) -> Form:
        draft, bound, count = self.draft, self.draft.bound, len(self.counted)
        shared = {source: own for source, own in self.loadings.items() if source not in self.private}
        loadings = [each for own in shared.values() for each in own]
        if not shared:
            return Form(draft, line, [])
        sparse = [source for source, own in shared.items() if is_sparse(own)]
        widest = max((source.dim for source in sparse), key=bound.size, default=None)
        size = sum(bound.size(source.dim) for source in shared)
        dense = size - sum(bound.size(source.dim) for source in sparse if source.dim == widest)
        by_rows = count**3 < dense**2 * size * (_COST_OF_A_ROOT if any(each.root for each in loadings) else 1)
        if count > MAX_POINTS if by_rows else dense > MOST_DENSE_EFFECTS:
            raise Unsuited(f"{size:,} effects on {count:,} rows are too many")
        if self.factor.where:
            line, loadings = self._counted_only(line, loadings, as_zeros=not by_rows)
        return (ByRows if by_rows else ByEffects)(draft, line, loadings)

    def _counted_only(self, line: Line, loadings: list[Loading], as_zeros: bool) -> tuple[Line, list[Loading]]:
        """With `as_zeros` the other rows stay, and load on nothing."""
        draft, factor, bound, name = self.draft, self.factor, self.draft.bound, self.factor.shown
        if as_zeros:
            counts = np.isin(np.arange(bound.size(ROWS)), self.counted) * 1.0
            value = computed(factor, name, (ROWS,), np.nan_to_num(bound.value(factor.value)))
            masked = [each._replace(known=counts * (1 if each.known is None else each.known)) for each in loadings]
            return line._replace(value=value), masked
        rows = draft.add_dim("observed", len(self.counted), factor.span)
        draft.bound = bound.with_model(draft.model)
        at = computed(factor, f"{name}_observed", (rows,), self.counted + 1.0)
        gathered = [each.then(bound, Step("gather", at)) for each in loadings]
        return Line(factor, *(picked(each, at) for each in line[1:])), gathered


def _is_private(loadings: list[Loading]) -> bool:
    """Whether each element of a source is used by one row at most."""
    codes = loadings[0].codes
    if codes is None or not is_sparse(loadings):
        return is_sparse(loadings)
    used = np.any([np.ones_like(codes) if each.known is None else each.known != 0 for each in loadings], axis=0)
    return bool(np.bincount(codes[used], minlength=1).max() <= 1)


def _standard_form(bound: Bound, effects: Collection[str]) -> Bound:
    draft = Draft(bound)
    for prior in (bound.model.priors[name] for name in effects):
        standardise(draft, prior, prior.shown)
    draft.substitute(_forgiving)
    return draft.rebound()


def _forgiving(expr: Expr) -> Expr | None:
    """With the noise added a process needs no nugget, so its own covariance may be singular to rounding."""
    if is_call(expr, "cholesky_decompose"):
        return replace(expr, function=expr.function._replace(compute=forgiving_cholesky))
    return None


def integrations(bound: Bound, method: str) -> tuple[list[Integration], list[str]]:
    """Each on the model that the one before leaves, and the reasons for those that could not be made."""
    done, reasons = [], []
    for name in [factor.name for factor in bound.model.likelihoods]:
        model = bound.model
        factor, *others = (each for each in model.likelihoods if each.name == name)
        effects = _effects_of(model, factor, method)
        if not effects:
            continue
        is_gaussian = factor.distribution.is_normal and factor._replace(where=None).is_plain
        try:
            if others or not (is_gaussian and factor.dims == (ROWS,) and factor.value.is_data):
                raise Unsuited("the likelihood is not one plain Gaussian line")
            done.append(Integration(bound, factor, effects))
            bound = done[-1].bound
        except Unsuited as reason:
            reasons.append(f"for {bound.model.shown(name)}, {reason}")
    return done, reasons


def _effects_of(model: Model, factor: Factor, method: str) -> list[str]:
    """The effects worth integrating that the likelihood depends on, directly or through another's prior mean."""
    wanted, priors, found = effects_without_a_mode(model), model.priors, []
    reached = model.parameters_of(*factor.inputs)
    for parameter in reversed(model.parameters):
        prior = priors[parameter.name]
        is_free = parameter.dims and parameter.is_free and prior.is_plain
        if parameter.name in reached and parameter.name in wanted and is_free and prior.distribution.gaussian:
            found.append(parameter.name)
            reached |= model.parameters_of(prior.arguments[0])
    if method != "sample":
        return found
    # NUTS does well enough on indexed effects, but not on a process or on the weights of a basis.
    products = [
        e for e in model.reach(factor.inputs) if is_call(e, "%*%") and len(e.dims) == 1 and len(e.operands[1].dims) == 1
    ]
    multiplied = model.parameters_of(*(product.operands[1] for product in products))
    return [name for name in found if name in multiplied or is_spatial(model, priors[name].arguments[-1])]
