"""Which parameters could give the posterior a second mode.

A log-concave family on a linear model, under log-concave priors, has one mode. That is the only proof used here.
Every parameter that stands in its way is given the reason, which says how hard to search along it.
"""

from enum import IntEnum

from bcm.model.arguments import REAL
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.functions.kernels import KERNELS
from bcm.model.graph.expressions import ROWS, Apply, Codes, Expr, Literal, Ref, is_call
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.linear_form import is_product, linear_groups


class Role(IntEnum):
    LINEAR = 0
    """Given all the others, the density of these is log-concave."""
    SCALE = 1
    """A spread or a shape. A large one can explain away what a small one would have the rest fit."""
    TAILED = 2
    """In a linear model, but under a density that is not log-concave, and so can give up on some of its terms."""
    BENT = 3
    """In a non-linear function, a custom density or a mixture, which may have any number of modes, however narrow."""


_LINKS = ("exp", "inv_logit", "Phi", "inv_cloglog", "softmax", "log1p_exp")
_MONOTONE = (*_LINKS, "log", "sqrt", "logit")
_COVARIANCES = (*(kernel.name for kernel in KERNELS), "cholesky_decompose", "multiply_lower_tri_self_transpose")
_MEANS = ("mu", "location", "meanlog", "prob", "lambda", "rate", "p_zero")


def parameter_roles(bound: Bound, given_hidden: bool = False) -> dict[str, Role]:
    """Of each parameter of the model as it was written, or as it would be if its hidden categories were known."""
    reader = _RoleReader(bound, set() if given_hidden else {each.name for each in bound.model.hidden})
    for factor in bound.model.factors:
        reader.read(factor)
    reader.settle_products()
    return reader.roles


class _RoleReader:
    def __init__(self, bound: Bound, hidden: set[str]) -> None:
        self.bound, self.model, self.hidden = bound, bound.model, hidden
        self.roles = {parameter.name: Role.LINEAR for parameter in self.model.parameters}
        self.products: list[Expr] = []

    def read(self, factor: Factor) -> None:
        family = factor.distribution
        if family is CUSTOM:
            self._mark(Role.BENT, *factor.expressions)
            return
        if (used := self.model.parameters_of(*factor.expressions)) & self.hidden:
            # An effect that one level has to itself can only share that level's doubt, which chains cross freely.
            units = {self.model.nodes[name].dims for name in used & self.hidden} - {()}
            self.roles |= {name: Role.BENT for name in used if self.model.nodes[name].dims not in units}
            return
        for at, (argument, expr) in enumerate(zip(family.arguments, factor.arguments, strict=True)):
            source = self.model.definition(expr)
            is_on_line = argument.domain == REAL and family.variate.domain == REAL
            link = source.function.name if is_call(source, *_LINKS) else None
            link = None if is_on_line else link  # there it is a curve like any other
            self._follow(source.operands[0] if link else source)
            if not _is_mean(factor, at):
                self._mark(Role.SCALE, expr)
            elif link not in family.concavity.links or factor.lower or factor.upper:
                self._mark(Role.TAILED, expr)
        for expr in (factor.value, *factor.expressions[1 + len(factor.arguments) :]):
            self._follow(expr)
        self._mark(Role.SCALE, *filter(None, (factor.lower, factor.upper)))
        if not (factor.value.is_data or self._is_concave_in_value(factor)):
            self._mark(Role.SCALE if self._is_positive(factor.value) else Role.TAILED, factor.value)

    def settle_products(self) -> None:
        """A product is linear in one side once the other is held, so only one side needs searching."""
        for product in self.products:
            sides = [side for side in product.operands if not side.is_data]
            if positive := [side for side in sides if self._is_positive(side)]:
                self._mark(Role.SCALE, *positive)
            elif slopes := self._slopes_of_imputed(sides):
                self._mark(Role.TAILED, *slopes)  # the observed cells settle its sign
            elif all(self._has_unbent(side) for side in sides):
                self._mark(Role.BENT, min(sides, key=self._count))

    def _follow(self, root: Expr) -> None:
        """Marks what does not enter the expression linearly."""
        for expr in self.model.varying([root]):
            if not isinstance(expr, Apply | Codes):
                continue
            unknown = [operand for operand in expr.operands if not operand.is_data]
            if any(sum(not each.is_data for each in group) == len(unknown) for group in linear_groups(expr)):
                continue
            if isinstance(expr, Codes) or is_call(expr, *_COVARIANCES):
                self._mark(Role.SCALE, *unknown)
            elif is_call(expr, "/"):
                divisor = expr.operands[1]
                self._mark(Role.SCALE if self._is_positive(divisor) else Role.BENT, divisor)
            elif is_product(expr) or is_call(expr, "quad_form_diag"):
                self.products += [expr] * (len(unknown) > 1)
            elif is_call(expr, *_MONOTONE) and ROWS not in expr.dims:
                self._mark(Role.SCALE, *unknown)
            else:
                self._mark(Role.BENT, *unknown)

    def _is_concave_in_value(self, factor: Factor) -> bool:
        shapes = factor.arguments[: factor.distribution.concavity.shapes]
        if shapes:
            return all(shape.is_data and (self.bound.value(shape) >= 1).all() for shape in shapes)
        return factor.distribution.concavity.in_value

    def _is_positive(self, expr: Expr) -> bool:
        """Made of scales alone, or of a correlation's factor."""
        leaves = self.model.reach([expr], lambda each: each.is_data or is_call(each, "exp"))
        nodes = [self.model.nodes[leaf.name] for leaf in leaves if isinstance(leaf, Ref) and not leaf.is_data]
        return all(
            node.structure not in (None, "ordered") or (isinstance(node.lower, Literal) and node.lower.value == 0)
            for node in nodes
            if isinstance(node, Parameter)
        )

    def _slopes_of_imputed(self, sides: list[Expr]) -> list[Expr]:
        def is_imputed(side: Expr) -> bool:
            return all(self.model.is_made(name, "imputed") for name in self.model.parameters_of(side))

        others = [side for side in sides if not is_imputed(side)]
        return others if len(others) < len(sides) else []

    def _has_unbent(self, expr: Expr) -> bool:
        return any(self.roles[name] != Role.BENT for name in self.model.parameters_of(expr))

    def _count(self, expr: Expr) -> int:
        nodes = (self.model.nodes[name] for name in self.model.parameters_of(expr))
        return sum(max(self.bound.shape(node.dims), default=1) for node in nodes)

    def _mark(self, role: Role, *exprs: Expr) -> None:
        for name in self.model.parameters_of(*exprs):
            self.roles[name] = max(self.roles[name], role)


def _is_mean(factor: Factor, position: int) -> bool:
    family = factor.distribution
    if family.location_scale:
        return position == family.location_scale[0]
    is_on_link_scale = family.ordered or (family.discrete and family.arguments[position].domain == REAL)
    return is_on_link_scale or family.arguments[position].name in _MEANS
