"""Standardising the z of a non-centred effect by what the data say about each level.

Let a level's log likelihood be about h'd - d'Λd/2, and its prior give d = R z. Then z is about normal, with precision
P = I + R'ΛR = CC' and mean P⁻¹R'h. So z = C'⁻¹(C⁻¹R'h + w) leaves w near a standard normal at every scale: it is the
centred form where the data outweigh the prior, and the non-centred one where they do not. With the Jacobian, this
change of variables is exact for any h and Λ.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import CUSTOM, FLAT
from bcm.model.graph.building import computed, picked, total
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Broadcast, Dims, Expr, Literal, Origin, Ref, Stack
from bcm.model.graph.nodes import Deterministic, Factor
from bcm.model.graph.restating import location_and_scale, standardise
from bcm.model.integration import algebra
from bcm.numerics.arrays import Array
from bcm.rewrites.guidance import Guide

FROM_PILOT = "from a pilot run; it affects only speed"


class GuidedEffect:
    """Each entry of a level's matrix is a vector over the levels, so that Stan needs no loop."""

    def __init__(self, editor: Editor, prior: Factor, count: int) -> None:
        """`count` is the number of components. Others can refer to its `deviations` before it is guided."""
        self.editor, self.prior, self.count = editor, prior, count
        self.levels = prior.value.dims[0]
        blank = self._component(prior.value, 0)
        origins = (Origin("added", self._label("deviation", k)) for k in range(count))
        self.deviations = [editor.add(each, Deterministic("", blank, prior.span)) for each in origins]

    def guide(self, guide: Guide, coefficients: Expr | None, others: Mapping[str, "GuidedEffect"]) -> None:
        editor, prior, components = self.editor, self.prior, range(self.count)
        location, scale = location_and_scale(prior)
        roots = self._roots(editor.named(f"{prior.shown}_scale", scale))
        standard = standardise(editor, prior, f"{prior.shown}_w")
        w = standard.value
        assert isinstance(w, Ref)
        pulls = [self._pull(guide, k, coefficients, others) for k in components]
        zs, determinant = self._standardised(w, roots, guide.precision, pulls)
        for i, deviation in enumerate(self.deviations):
            editor.define(deviation.name, total([_times(roots[i, k], zs[k]) for k in components if (i, k) in roots]))
        z, spread = self._joined(zs), self._joined(self.deviations)
        if guide.axes is not None:
            spread = algebra.product(self.known(guide.axes, "axes", columns=(self.levels,)), spread)
        editor.define(prior.name, spread if _is_zero(location) else total([location, spread]))
        density = standard._replace(value=editor.named(f"{prior.shown}_z", z), observed=True)
        change = jacobian(prior, formula("-sum(log(d))", d=determinant))
        editor.replace_factor(standard, flat_prior(w), density, change)

    def known(self, values: Array, role: str, *at: int, columns: Dims = ()) -> Expr:
        return computed(self.prior, self._label(role, *at), (self.levels, *columns), values, FROM_PILOT)

    def _pull(self, guide: Guide, i: int, coefficients: Expr | None, others: Mapping[str, "GuidedEffect"]) -> Expr:
        pull = self.known(guide.pull[:, i], "pull", i)
        if coefficients:
            coupling = self.known(guide.coupling[:, i], "coupling", i, columns=coefficients.dims)
            pull = formula("h - x %*% b", h=pull, x=coupling, b=coefficients)
        for tie in guide.ties:
            other = others[tie.effect]
            within = computed(
                self.prior, f"{self.prior.shown}_in_{other.prior.shown}", (self.levels,), tie.levels + 1.0
            )
            bends = (self.known(tie.bend[:, i, k], "tie", i, k) for k in range(other.count))
            pull = _less(pull, zip(bends, (picked(each, within) for each in other.deviations), strict=True))
        return self._named(pull, "excess", i)

    def _standardised(
        self, w: Ref, roots: Mapping[tuple[int, int], Expr], precision: Array, pulls: list[Expr]
    ) -> tuple[list[Expr], Expr]:
        """The components of z, and the determinant of C."""
        components = range(self.count)

        def rotated(k: int, entries: Sequence[Expr]) -> Expr:
            """Element k of R' times the entries."""
            return total([_times(roots[i, k], entries[i]) for i in components if (i, k) in roots])

        lower = {(i, k): self.known(precision[:, i, k], "precision", i, k) for i in components for k in range(i + 1)}
        rows = [[lower[max(i, k), min(i, k)] for k in components] for i in components]
        scaled = [[self._named(rotated(k, rows[i]), "scaled", i, k) for i in components] for k in components]
        c: dict[tuple[int, int], Expr] = {}
        shifts: list[Expr] = []
        for i in components:
            for k in range(i + 1):
                left = _less(rotated(i, scaled[k]), [(c[i, j], c[k, j]) for j in range(k)])
                entry = formula("sqrt(1 + x)", x=left) if i == k else formula("x / y", x=left, y=c[k, k])
                c[i, k] = self._named(entry, "tightness", i, k)
            left = _less(rotated(i, pulls), [(c[i, j], shifts[j]) for j in range(i)])
            shifts.append(self._named(formula("x / y", x=left, y=c[i, i]), "shift", i))
        zs: dict[int, Expr] = {}
        for k in reversed(components):
            left = _less(total([shifts[k], self._component(w, k)]), [(c[i, k], z) for i, z in zs.items()])
            zs[k] = self._named(formula("x / y", x=left, y=c[k, k]), "z", k)
        return [zs[k] for k in components], reduce(_times, (c[k, k] for k in components))

    def _roots(self, scale: Expr) -> dict[tuple[int, int], Expr]:
        """The entries of R that are not 0."""
        if not self.prior.distribution.is_joint_normal:
            return {(k, k): self._component(scale, k) for k in range(self.count)}
        return {(i, k): formula(f"x[{i + 1}, {k + 1}]", x=scale) for i in range(self.count) for k in range(i + 1)}

    def _component(self, expr: Expr, k: int) -> Expr:
        has_components = len(self.prior.value.dims) == 2 and expr.dims[-1:] == self.prior.value.dims[1:]
        return formula(f"x[{', ' * (len(expr.dims) - 1)}{k + 1}]", x=expr) if has_components else expr

    def _joined(self, components: Sequence[Expr]) -> Expr:
        dims = self.prior.value.dims
        return components[0] if len(dims) == 1 else Stack(self.prior.span, dims, operands=tuple(components))

    def _label(self, role: str, *at: int) -> str:
        return "_".join([self.prior.shown, role, *(str(index + 1) for index in at if len(self.prior.value.dims) > 1)])

    def _named(self, expr: Expr, role: str, *at: int) -> Expr:
        return self.editor.named(self._label(role, *at), expr)


def flat_prior(parameter: Ref) -> Factor:
    """For one whose density is that of what is computed from it."""
    return Factor(parameter.name, parameter, FLAT, (), parameter.span, observed=False)


def jacobian(prior: Factor, log_value: Expr) -> Factor:
    nothing = Literal(prior.span, (), 0.0)
    return Factor(prior.shown, nothing, CUSTOM, (log_value,), prior.span, observed=True, comment="a Jacobian")


def _is_zero(expr: Expr) -> bool:
    return _is_zero(expr.operands[0]) if isinstance(expr, Broadcast) else isinstance(expr, Literal) and expr.value == 0


def _times(first: Expr, second: Expr) -> Expr:
    return formula("x * y", x=first, y=second)


def _less(value: Expr, products: Iterable[tuple[Expr, Expr]]) -> Expr:
    for first, second in products:
        value = formula("x - y", x=value, y=_times(first, second))
    return value
