"""The variables that a line reads without adjusting for them in full, so that a path through them stays open."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bcm.analysis.causal.mean_terms import Product, products_in
from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import ROWS, Expr, Gather, Ref
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.gaussian_processes import processes
from bcm.model.queries.hierarchy import location, pooled_priors, scaled_by_hand
from bcm.model.queries.linear_form import factors_of, linear_groups
from bcm.model.queries.predictors import Predictors
from bcm.numerics.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_MOST_BIAS = 1 / 3
"""Chosen, in standard errors: an 89% interval then still covers 87% of the time."""
_SPANNED = 1e-10


class Shortfall(NamedTuple):
    reason: str
    remedy: str
    is_offset: bool = False


class Adjustment:
    """The line must get the effects of the `causes` right. `names_in` finds the diagram's variables."""

    def __init__(
        self,
        bound: Bound,
        line: Factor,
        roots: Sequence[Expr],
        causes: Collection[str],
        names_in: Callable[[Iterable[Expr]], set[str]],
    ) -> None:
        self.bound, self.model, self.line, self.causes, self.names_in = bound, bound.model, line, set(causes), names_in
        model, self.roots = self.model, roots
        self.products = [each for root in roots for each in products_in(model, root) if each.coefficients]
        self._processes = processes(model)
        pooled = {*(prior.name for prior in pooled_priors(model)), *scaled_by_hand(model)} - self._processes.keys()
        self._pooled = {name for name in pooled if any(d.kind in ("levels", "rows") for d in model.nodes[name].dims)}

    def shortfalls(self) -> dict[str, Shortfall]:
        predictors = Predictors(self.model, self.roots, per_level=True)
        surfaces = self.names_in(each for process in predictors.processes for each in process.coordinates)
        found = {name: self._shortfall(name) for name in self.names_in(predictors.roots) - surfaces}
        return {name: shortfall for name, shortfall in found.items() if shortfall}

    def _shortfall(self, name: str) -> Shortfall | None:
        estimates = (e for e in self.model.varying(self.roots) if isinstance(e, Ref) and e.dims and e.shown == name)
        if estimate := next(estimates, None):
            own = self.model.parameters_of(estimate)
            is_pooled = (effects := {x for x in own if self.model.nodes[x].dims}) and effects <= self._pooled
            return self._of_pooled(name, self._indexed(lambda e: e.operands[0], name), effects) if is_pooled else None
        reading = [each for each in self.products if name in self.names_in([*each.data, *each.coefficients])]
        if not reading:
            return Shortfall(f"{name} is only an offset, with no coefficient", f"a coefficient for {name}", True)
        if name not in self.causes and self._absorbs_causes(reading):
            cause = listing(sorted(self.causes & self.names_in(self.roots)))
            reason = f"{cause} does not vary within the levels of {name}, so only the priors tell their effects apart"
            return Shortfall(reason, f"data in which {cause} varies within those levels")
        if name in self.causes or any(self._adjusts(each, name) for each in reading) or self._is_spanned(name, reading):
            return None
        indexed = [each for each in self._indexed(lambda e: e, name) if self._is_pooled(each)]
        if indexed:
            return self._of_pooled(name, indexed, self.model.parameters_of(*indexed) & self._pooled)
        others = self.causes & self.names_in(
            x for each in reading for x in (*each.data, *each.coefficients, *each.within)
        )
        how = f"together with {listing(sorted(others))}" if others else "with coefficients that are shrunk to 0"
        return Shortfall(f"{name} enters only {how}", f"a term for {name} alone")

    def _adjusts(self, product: Product, name: str) -> bool:
        """`b[x] * q` beside other terms is a slope of q for each x, whereas `b * x * q` is none where x is 0."""
        plain = [each for each in product.coefficients if not self._is_index(each)]
        free = [each for each in product.coefficients if self._is_index(each) and not self._is_pooled(each)]
        if any(map(self._is_shrunk, product.coefficients)) and not any(name in self.names_in([x]) for x in free):
            return False
        if self.causes & self.names_in(product.within):
            return False
        if product.is_joint:
            return True
        if self.causes & self.names_in([*product.data, *plain]):
            return not product.is_added and name in self.names_in(free)
        if name in self.names_in(each for index in free for each in self.model.definition(index).operands[1:]):
            return True
        is_rate = not product.is_added and self.causes & self.names_in(product.coefficients)
        return name in self.names_in([*product.data, *plain]) and not is_rate

    def _absorbs_causes(self, reading: Sequence[Product]) -> bool:
        """Whether its levels' free intercepts can take the place of every term that has a cause."""
        own = [each for each in self.products if self.causes & self.names_in([*each.data, *each.coefficients])]
        free = [each for each in reading if each not in own and not each.data and self._is_plain(each)]
        levels = [self._columns(each) for each in free if any(map(self._is_index, each.coefficients))]
        if not (levels and own and all(each.is_added and self._is_plain(each) for each in own)):
            return False
        blocks = map(self._columns, own)
        columns = (block[:, [at]].toarray()[:, 0] for block in blocks for at in range(block.shape[1]))
        return all(np.sum(_residual(levels, each) ** 2) < _SPANNED * len(each) * each.var() for each in columns)

    def _is_index(self, expr: Expr) -> bool:
        return isinstance(self.model.definition(expr), Gather)

    def _indexed(self, part: Callable[[Expr], Expr], name: str) -> list[Expr]:
        """The effects, taken at each row, of which that part reads the variable."""
        found = (e for e in self.model.varying(self.roots) if isinstance(e, Gather) and e.dims[:1] == (ROWS,))
        return [each for each in found if name in self.names_in([part(each)])]

    def _is_pooled(self, index: Expr) -> bool:
        """Whether no level has a parameter that is free of the others."""
        source = self.model.definition(index)
        assert isinstance(source, Gather)
        base, *codes = source.operands
        dims = {base.dims[axis] for axis, each in zip(source.axes, codes, strict=True) if each.dims}
        own = {name for name in self.model.parameters_of(base) if dims.intersection(self.model.nodes[name].dims)}
        return bool(dims) and own <= self._pooled

    def _is_shrunk(self, expr: Expr) -> bool:
        """Whether it is made of pooled effects about a known mean."""
        source = self.model.definition(expr)
        if isinstance(source, Ref) and isinstance(self.model.nodes[source.name], Parameter):
            centre = source.name in self._pooled and location(self.model.priors[source.name])
            return bool(centre and centre.is_data)
        groups = ([each for each in group if not each.is_data] for group in linear_groups(source))
        return any(group and all(map(self._is_shrunk, group)) for group in groups)

    def _is_spanned(self, name: str, reading: Sequence[Product]) -> bool:
        """Whether its terms add up to one of it alone, as its slopes within each level of a cause do."""
        terms = [each for each in reading if each.is_added and self._is_plain(each)]
        factors = (x for each in terms for whole in each.data for x in (whole, *factors_of(self.model, whole)))
        alone = [x for x in factors if x.dims == (ROWS,) and not self.causes & self.names_in([x])]
        columns = [self._columns(each) for each in terms]
        for values in (self._by_row(x) for x in alone if len(terms) > 1):
            if np.sum(_residual(columns, values) ** 2) < _SPANNED * np.sum((values - values.mean()) ** 2):
                return True
        return False

    def _of_pooled(self, name: str, indexed: Sequence[Expr], effects: set[str]) -> Shortfall | None:
        """Shrinkage leaves part of each level's effect to whatever differs between the levels."""
        others = (each for each in self.model.likelihoods if each.name != self.line.name)
        sharing = [each for each in others if effects & self.model.parameters_of(*each.inputs)]
        causes = self.causes & self.names_in(self.roots)
        if any(not indexed or causes & self.names_in([each.value]) for each in sharing):
            return None  # the cause's own line estimates how it goes with the effects
        reason, cause = f"{name} has only pooled effects, which leave part of its influence", listing(sorted(causes))
        codes = [each for index in indexed for each in index.operands[1:] if each.is_data and each.dims == (ROWS,)]
        if not codes:
            return Shortfall(reason, f"a line for {cause} that reads {name} too")
        levels = self._by_row(codes[0]).astype(np.intp)
        if self._bias(levels) <= _MOST_BIAS:
            return None
        remedy = f"unpooled effects of {name}, or each level's mean of {cause} and of the other predictors as terms"
        return Shortfall(reason, f"{remedy}, provided that {cause} varies within levels")

    def _bias(self, levels: Array) -> float:
        """The most that the effects can move a cause's coefficient, in standard errors.

        Let s be the share between G levels of what the other terms leave of the cause. Effects of sd t, in groups of m
        rows with noise of sd 1, move it by at most sqrt(G m s / (1 - s)) t / (1 + m t²), so by sqrt(G s / (1 - s)) / 2.
        With the levels' means among the terms s is 0 (Mundlak 1978).
        """
        own, others = [], []
        for each in filter(self._is_plain, self.products):
            names = self.names_in([*each.data, *each.coefficients])
            if not names & self.causes:
                others.append(self._columns(each))
            elif names <= self.causes:
                own.append(self._columns(each))
        sizes, worst = np.bincount(levels), 0.0 if own else np.inf
        for values in (block[:, [at]].toarray()[:, 0] for block in own for at in range(block.shape[1])):
            left = _residual(others, values)
            means = (np.bincount(levels, left) / np.maximum(sizes, 1))[levels]
            within = np.sum((left - means) ** 2)
            if np.ptp(values):
                is_told = within > _SPANNED * np.sum((values - values.mean()) ** 2)
                worst = max(
                    worst, np.sqrt(np.count_nonzero(sizes) * np.sum(means**2) / within) / 2 if is_told else np.inf
                )
        return worst

    def _is_plain(self, product: Product) -> bool:
        """Whether it is columns of data, each with a free coefficient."""
        varying = [each for each in product.coefficients if ROWS in each.dims]
        if any(map(self._is_shrunk, product.coefficients)) or len(varying) > 1 or not all(map(self._is_index, varying)):
            return False
        return not any(self._is_pooled(each) for each in varying if not product.data)

    def _columns(self, product: Product) -> "csc_array":
        from scipy.sparse import csc_array

        values = np.ones((len(self._by_row(None)), 1))
        for each in product.data:
            own = self._by_row(each)
            values = values * own.reshape(len(own), -1)
        indexes = (self.model.definition(each) for each in product.coefficients if ROWS in each.dims)
        codes = [x for each in indexes if not self._is_pooled(each) for x in each.operands[1:] if x.is_data and x.dims]
        if not codes or values.shape[1] > 1:
            return csc_array(values)
        cells = np.unique(np.column_stack([self._by_row(each) for each in codes]), axis=0, return_inverse=True)[1]
        return csc_array((values[:, 0], (np.arange(len(values)), cells.ravel())))

    def _by_row(self, data: Expr | None) -> Array:
        """In the rows that the line counts. What is known of a level is repeated in its rows."""
        count = self.bound.size(ROWS)
        values = np.asarray(self.bound.value(data) if data else 1.0, float)
        if data and data.dims and data.dims[0] != ROWS:
            gathers = (each for each in self.model.varying(self.roots) if isinstance(each, Gather))
            codes = (x for each in gathers for x in each.operands[1:] if vars(x).get("among") == data.dims[0])
            own = next((x for x in codes if x.is_data and x.dims == (ROWS,)), None)
            values = values[np.nan_to_num(self.bound.value(own), nan=1).astype(np.intp) - 1] if own else np.ones(())
        values = np.broadcast_to(values, (count, *values.shape[1:]))
        is_by_row = self.line.where and self.line.where.dims == (ROWS,)
        values = values[self.bound.holds(self.line.where)] if is_by_row else values
        return np.where(np.isfinite(values), values, np.mean(values[np.isfinite(values)]))


def _residual(columns: Sequence["csc_array"], values: Array) -> Array:
    """Of least squares on these and a constant."""
    from scipy import sparse
    from scipy.sparse.linalg import lsqr, norm

    design = sparse.hstack([sparse.csc_array(np.ones((len(values), 1))), *columns], format="csc")
    design = design @ sparse.diags_array(1 / np.maximum(norm(design, axis=0), np.finfo(float).tiny))
    return values - design @ lsqr(design, values, atol=1e-12, btol=1e-12, iter_lim=1000)[0]
