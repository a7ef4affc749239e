"""Integrating Gaussian effects out of a Gaussian likelihood, and drawing them afterwards given the rest.

Each effect is first written in terms of a standard normal parameter. An element that only one row uses
then adds to that row's variance; the others go into the cheaper of the two forms in gaussian/forms.py.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bcm.codegen.rewrites.base import Applied, Skipped
from bcm.codegen.rewrites.building import Draft, computed, total
from bcm.codegen.rewrites.gaussian import algebra
from bcm.codegen.rewrites.gaussian.forms import ByEffects, ByRows, Form, Line, Sources, is_sparse
from bcm.codegen.rewrites.gaussian.loadings import Linear, Loading, Source, Unsuited, picked, times
from bcm.codegen.rewrites.noncentre import _standardised
from bcm.errors import listing
from bcm.model.arguments import Array
from bcm.model.batches import affordable_groups, in_groups, largest_matrix
from bcm.model.binding import Bound
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import NORMAL
from bcm.model.evaluate import Draws, Evaluator
from bcm.model.functions.kernels import MAX_POINTS
from bcm.model.graph import ROWS, Apply, Deterministic, Dim, Expr, Factor, Literal, Model, Node, Parameter, reference
from bcm.model.hierarchy import effects_without_a_mode
from bcm.model.latent import changed
from bcm.model.notation import shown_name
from bcm.model.processes import is_call, is_spatial
from bcm.progress import progress_bar

MOST_DENSE_EFFECTS = 2500


class Integration:
    """That of one likelihood. `bound` is the model without the effects."""

    def __init__(self, bound: Bound, factor: Factor, effects: Collection[str]) -> None:
        self.effects, self.factor = [p.name for p in bound.model.parameters if p.name in effects], factor
        self.draft = draft = Draft(_standard_form(bound, effects))
        model = draft.bound.model
        self.standard = [name for name in model.priors if name not in bound.model.priors]
        linear = Linear(draft.bound, self.standard)
        others = [
            e for f in model.factors if f.name not in self.standard and not _is_same(f, factor) for e in f.expressions
        ]
        if any(map(linear.involves, [*others, *factor.expressions[2:]])):
            raise Unsuited("the effects are used elsewhere than in its mean")
        mean, sd = factor.arguments
        self.loadings = linear.loadings(mean)
        offset = linear.offset(mean) or Literal(factor.span, (), 0.0)
        private = [
            source for source in dict.fromkeys(each.source for each in self.loadings) if self._is_private(source)
        ]
        self.coefficients = {source: self._coefficient(source) for source in private}
        variances = [formula("square(x)", x=each) for each in (sd, *self.coefficients.values())]
        self.sd = formula("sqrt(x)", x=total(variances)) if private else sd
        self.counted = np.flatnonzero(bound.value(factor.where)) if factor.where else slice(None)
        self.form = self._form(linear, offset, [each for each in self.loadings if each.source not in private])
        plain = factor._replace(
            arguments=(offset, self.sd), comment="with the effects at their prior mean" * (not private)
        )
        lines = [plain] * (not isinstance(self.form, ByRows)) + self.form.factors
        factors = [
            new for f in model.factors if f.name not in self.standard for new in (lines if _is_same(f, factor) else [f])
        ]
        self.whole = draft.bound.with_model(replace(model, nodes=draft.nodes, extents=draft.extents))
        nodes = {
            n: node for n, node in draft.nodes.items() if n not in model.nodes or not linear.involves(model.ref(n))
        }
        reported = tuple(name for name in model.reported if name in nodes)
        self.bound = bound.with_model(replace(self.whole.model, nodes=nodes, factors=tuple(factors), reported=reported))

    @cached_property
    def shaping(self) -> list[str]:
        """The parameters on which its large matrices depend."""
        return sorted(self.whole.model.parameters_of(*self.form.matrices))

    @cached_property
    def cells(self) -> int:
        return largest_matrix(self.whole, self.form.matrices)

    def recover(self, draws: Draws, rng: np.random.Generator, groups: int | None = None) -> dict[str, Array]:
        """The effects, with at most `groups` factorisations if that is given."""
        model, count = self.whole.model, Evaluator(self.whole, draws).draw_count
        effects = {name: np.empty((*self.whole.shape(model.nodes[name].dims), count)) for name in self.effects}
        left = {p.name: draws[p.name] for p in model.parameters if p.name in draws}
        cells = max(self.cells, self.whole.size(ROWS) if self.coefficients or isinstance(self.form, ByRows) else 0)
        shared = self.shaping if groups and groups < count else list(left)
        done = 0
        with progress_bar("Drawing the effects") as progress:
            for members, part in in_groups(self.whole, left, shared, groups or count, cells):
                size = len(np.arange(count)[members])
                for name, values in self._drawn(part, size, rng).items():
                    effects[name][..., members] = values
                progress((done := done + size) / count)
        return effects

    def _drawn(self, draws: Draws, count: int, rng: np.random.Generator) -> dict[str, Array]:
        bound, model, evaluate = self.whole, self.whole.model, Evaluator(self.whole, draws)

        def normals(dim: Dim) -> Array:
            return rng.standard_normal((bound.size(dim), count))

        def given(sources: Sources) -> Evaluator:
            standard = {name: np.zeros((*bound.shape(model.nodes[name].dims), count)) for name in self.standard}
            for source, values in sources.items():
                part = () if source.axis is None else (*[slice(None)] * source.axis, source.position)
                standard[source.name][part] = values
            return evaluate.extended(standard)

        def residual(sources: Sources) -> Array:
            return (evaluate(self.factor.value) - given(sources)(self.factor.arguments[0]))[self.counted]

        for root in filter(None, (each.root for each in self.loadings)):
            evaluate(root)  # once, for all that extend this evaluator
        sources = self.form.draw(evaluate, normals, residual)
        sources |= {source: normals(source.dim) for source in self._sources() if source not in sources}
        if self.coefficients:  # Matheron's rule again, where the covariance is diagonal
            sd, noise = (
                np.broadcast_to(evaluate(e), (bound.size(ROWS), count))[self.counted]
                for e in (self.sd, self.factor.arguments[1])
            )
            solved = (residual(sources) - noise * rng.standard_normal(noise.shape)) / sd**2
            for source, coefficient in self.coefficients.items():
                codes = self._codes(source)[self.counted]
                np.add.at(sources[source], codes, evaluate(coefficient)[self.counted] * solved)
        final = given(sources)
        return {name: final(model.ref(name)) for name in self.effects}

    def _sources(self) -> Iterator[Source]:
        """All parts of the standard parameters, whether or not the mean uses them."""
        for name in self.standard:
            dims = self.whole.model.nodes[name].dims
            axis = next((each.source.axis for each in self.loadings if each.source.name == name), None)
            if len(dims) == 1:
                yield Source(name, dims[0])
            else:
                yield from (
                    Source(name, dims[1 - (axis or 0)], axis or 0, at) for at in range(self.whole.size(dims[axis or 0]))
                )

    def _of(self, source: Source) -> list[Loading]:
        return [each for each in self.loadings if each.source == source]

    def _codes(self, source: Source) -> Array:
        codes = self._of(source)[0].codes
        return np.arange(self.draft.bound.size(ROWS)) if codes is None else codes

    def _is_private(self, source: Source) -> bool:
        own, codes = self._of(source), self._codes(source)
        if (
            len({each.root for each in own}) > 1
            or len({e.source.axis for e in self.loadings if e.source.name == source.name}) > 1
        ):
            raise Unsuited(f"'{shown_name(source.name)}' enters the mean in two unlike ways")
        used = np.any([np.ones_like(codes) if each.known is None else each.known != 0 for each in own], axis=0)
        return is_sparse(own) and np.bincount(codes[used], minlength=1).max() <= 1

    def _coefficient(self, source: Source) -> Expr:
        parts = []
        for each in self._of(source):
            scale = each.scale
            if scale and each.codes is not None:
                scale = picked(scale, computed(self.factor, "element", (ROWS,), each.codes + 1.0))
            known = None if each.known is None else computed(self.factor, "loading", (ROWS,), each.known)
            parts.append(times(times(known, scale), each.weight) or Literal(self.factor.span, (), 1.0))
        return algebra.spread(total(parts), (ROWS,))

    def _form(self, linear: Linear, offset: Expr, loadings: list[Loading]) -> Form:
        draft, factor, bound = self.draft, self.factor, self.draft.bound
        line = Line(factor, factor.value, offset, self.sd)
        if not loadings:
            return Form(draft, line, [])
        count = len(bound.value(factor.value)[self.counted])
        sizes = {each.source: bound.size(each.source.dim) for each in loadings}
        widest = max((s for s in sizes if is_sparse(self._of(s))), key=sizes.__getitem__, default=None)
        dense = sum(
            size for s, size in sizes.items() if not (widest and s.dim == widest.dim and is_sparse(self._of(s)))
        )
        has_root = any(each.root for each in loadings)
        by_rows = count**3 < dense**2 * sum(sizes.values()) * (6 if has_root else 1)
        if count > MAX_POINTS if by_rows else dense > MOST_DENSE_EFFECTS:
            raise Unsuited(f"{sum(sizes.values()):,} effects on {count:,} rows are too many")
        if factor.where and not by_rows:
            counts = bound.value(factor.where)
            known = [
                each._replace(
                    known=counts * (1 if each.known is None else each.known),
                    codes=each.codes if each.is_mapped else np.arange(len(counts)),
                )
                for each in loadings
            ]
            value = computed(factor, shown_name(factor.name), (ROWS,), np.nan_to_num(bound.value(factor.value)))
            return ByEffects(draft, line._replace(value=value), known)
        if factor.where:
            rows = (draft.dim(factor, "observed", count),)
            at = computed(
                factor, f"{shown_name(factor.name)}_observed", rows, np.flatnonzero(bound.value(factor.where)) + 1.0
            )
            line, loadings = Line(factor, *(picked(e, at) for e in line[1:])), linear.gathered(loadings, at)
        return (ByRows if by_rows else ByEffects)(draft, line, loadings)


def integrations(bound: Bound, method: str) -> tuple[list[Integration], list[str]]:
    """Each on the model that the one before leaves, and the reasons for those that could not be made."""
    done, reasons = [], []
    for name in [factor.name for factor in bound.model.likelihoods]:
        model = bound.model
        factor, *others = (each for each in model.likelihoods if each.name == name)
        effects = _effects_of(model, factor, method)
        if not effects:
            continue
        is_gaussian = factor.distribution.stan == NORMAL.stan and factor._replace(where=None).is_plain
        try:
            if others or not (is_gaussian and factor.dims == (ROWS,) and factor.value.is_data):
                raise Unsuited("the likelihood is not one plain Gaussian line")
            done.append(Integration(bound, factor, effects))
            bound = done[-1].bound
        except Unsuited as reason:
            reasons.append(f"for {shown_name(name)}, {reason}")
    return done, reasons


def integrate_gaussians(bound: Bound, method: str) -> Applied | Skipped:
    done, reasons = integrations(bound, method)
    if not done:
        none = (
            "Gaussian process or penalised basis" if method == "sample" else "Gaussian effect with an estimated scale"
        )
        return Skipped("; ".join(reasons) or f"there is no {none}")
    names = [name for each in done for name in each.effects]

    def recover(draws: Draws, rng: np.random.Generator) -> Draws:
        def effects() -> dict[str, Array]:
            found: dict[str, Array] = {}
            for each in reversed(done):
                # NUTS has made far more factorisations than it has draws, so one more for each costs little.
                groups = None if method == "sample" else affordable_groups(each.cells)
                found |= each.recover({**draws, **found}, _AT_THE_MEAN if method == "optimize" else rng, groups)
            return found

        return _Deferred(draws, names, effects)

    return Applied(done[-1].bound, listing([shown_name(name) for name in names]), recover)


class _NoNoise(np.random.Generator):
    """With it, the effects are drawn at their conditional mean, which is their mode."""

    def standard_normal(self, size: tuple[int, ...]) -> Array:  # type: ignore[override]
        return np.zeros(size)


_AT_THE_MEAN = _NoNoise(np.random.PCG64(0))


class _Deferred(Mapping[str, Array]):
    """Draws, of which some are made only when they are first asked for."""

    def __init__(self, known: Draws, names: list[str], make: Callable[[], dict[str, Array]]) -> None:
        self._known, self._names, self._make = known, names, make

    @cached_property
    def _made(self) -> dict[str, Array]:
        return self._make()

    def __getitem__(self, name: str) -> Array:
        return self._made[name] if name in self._names else self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._known, *self._names])

    def __len__(self) -> int:
        return len(self._known) + len(self._names)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Array]]]:
        return dict, (dict(self),)


def _is_same(first: Factor, second: Factor) -> bool:
    return first.observed and first.name == second.name


def _effects_of(model: Model, factor: Factor, method: str) -> list[str]:
    """The effects worth integrating that the likelihood depends on, directly or through another's prior mean."""
    wanted, priors, found = effects_without_a_mode(model), model.priors, []
    reached = model.parameters_of(*factor.inputs)
    for parameter in reversed(model.parameters):
        prior = priors[parameter.name]
        is_free = parameter.dims and not (parameter.lower or parameter.upper or parameter.structure) and prior.is_plain
        is_gaussian = prior.distribution.stan in (NORMAL.stan, "multi_normal_cholesky")
        if parameter.name in reached and parameter.name in wanted and is_free and is_gaussian:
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


def _standard_form(bound: Bound, effects: Collection[str]) -> Bound:
    model, nodes, priors = bound.model, dict[str, Node](), {}
    for name, node in model.nodes.items():
        if name in effects:
            standard = Parameter(f"{name}`standard", node.dims, node.span)
            value, priors[name] = _standardised(model.priors[name], reference(standard, node.span))
            nodes |= {standard.name: standard, name: Deterministic(name, value, node.span)}
        else:
            nodes[name] = node
    model = replace(
        model, nodes=nodes, factors=tuple(f if f.observed else priors.get(f.name, f) for f in model.factors)
    )
    return bound.with_model(changed(model, _forgiving))


def _forgiving(expr: Expr) -> Expr | None:
    """With the noise added a process needs no nugget, so its own covariance may be singular to rounding."""
    if isinstance(expr, Apply) and expr.function.name == "cholesky_decompose":
        return replace(expr, function=expr.function._replace(compute=algebra.forgiving_cholesky))
    return None
