"""A mean, linear or not, as the products of data and coefficients that are summed somewhere within it."""

from collections.abc import Iterator
from typing import NamedTuple

from bcm.model.checker.formula import formula
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Expr, Gather, Ref, Stack, is_call
from bcm.model.graph.model import Model
from bcm.model.queries.hierarchy import location
from bcm.model.queries.linear_form import factors_of, signed_terms


class Product(NamedTuple):
    data: tuple[Expr, ...] = ()
    coefficients: tuple[Expr, ...] = ()
    within: tuple[Expr, ...] = ()
    """What multiplies the function that it is an argument of."""
    is_added: bool = False
    """To something else, and so not a multiplier of the whole mean."""
    is_joint: bool = False
    """A surface or a system, in which each of the variables can act by itself."""

    def times(self, factor: Expr) -> "Product":
        if factor.is_data:
            return self._replace(data=(*self.data, factor))
        return self._replace(coefficients=(*self.coefficients, factor))


def products_in(model: Model, mean: Expr) -> list[Product]:
    return list(_Walk(model).products(mean, Product()))


class _Walk:
    def __init__(self, model: Model) -> None:
        self.model, self._seen = model, set[tuple[Expr, Product]]()

    def products(self, expr: Expr, outer: Product) -> Iterator[Product]:
        source = self.model.definition(expr)
        if (source, outer) in self._seen:
            return
        self._seen.add((source, outer))
        if isinstance(source, Stack) or (signed_terms(source) and source.dims and not source.is_data):
            for operand in source.operands:
                yield from self.products(operand, outer._replace(is_added=True))
        elif source.is_data or not source.dims:
            yield outer.times(expr)._replace(is_joint=len(source.dims) > 1)
        elif isinstance(source, Broadcast) or is_call(source, "t"):
            yield from self.products(source.operands[0], outer)
        elif is_call(source, "*", "/"):
            yield from self._multiplied(source, outer)
        elif is_call(source, "%*%") and source.operands[0].is_data:
            yield from self.products(source.operands[0], outer.times(source.operands[1]))
        elif isinstance(source, Gather):
            yield outer.times(source)
            yield from self._of_levels(source.operands[0], outer)
        elif isinstance(source, Ref):
            yield outer.times(source)
            if (prior := self.model.priors.get(source.name)) and (centre := location(prior)):
                yield from self._of_levels(centre, outer)
        elif isinstance(source, Apply):
            yield from self._applied(source, outer)
        else:
            yield outer.times(source)._replace(is_joint=True)

    def _of_levels(self, effects: Expr, outer: Product) -> Iterator[Product]:
        """Those of the levels' own predictors."""
        for product in self.products(effects, outer._replace(is_added=True)):
            own = (*product.data, *product.coefficients)
            new = (each for each in own if each not in (*outer.data, *outer.coefficients))
            if any(each.is_data and each.dims for each in self.model.reach(new)):
                yield product

    def _multiplied(self, product: Apply, outer: Product) -> Iterator[Product]:
        left, right = product.operands
        right = formula("x ^ -1", x=right) if is_call(product, "/") else right
        for inner, other in ((left, right), (right, left)):
            if other.is_data or not other.dims:
                yield from self.products(inner, outer.times(other))
                return
        for inner, other in ((left, right), (right, left)):
            # In `q * a * exp(b * x)`, a is the intercept and no coefficient of q.
            is_shared = outer.is_added or all(x.is_data or not x.dims for x in factors_of(self.model, inner))
            yield from self.products(inner, outer.times(other) if is_shared else outer)

    def _applied(self, call: Apply, outer: Product) -> Iterator[Product]:
        """`q ^ c` and `b * log(k + q)` estimate how q acts, and `inv_logit(a + q)` does not."""
        if any(each.is_data and ROWS in each.dims for each in call.operands) or (outer.is_added and outer.coefficients):
            yield outer.times(call)
        within = (*outer.within, *outer.data, *outer.coefficients) if outer.is_added else outer.within
        for operand in (each for each in call.operands if not each.is_data):
            yield from self.products(operand, Product(within=within))
