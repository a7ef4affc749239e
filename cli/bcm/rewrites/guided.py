"""Standardising the z of a non-centred effect by what the data say about each level.

Let a level's log likelihood be about h'a - a'Λa/2, and its prior give a = m + R z. Then z is about normal, with
precision P = I + R'ΛR = CC' and mean P⁻¹R'(h - Λm). So z = C'⁻¹(C⁻¹R'(h - Λm) + w) leaves w near a standard normal
at every scale. With the Jacobian, this change of variables is exact for any h and Λ. At 0 it is z = w.
"""

from collections.abc import Iterable
from typing import NamedTuple

from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.graph.building import computed, total
from bcm.model.graph.editor import Editor
from bcm.model.graph.nodes import Broadcast, Expr, Factor, Literal, Stack
from bcm.model.graph.notation import written
from bcm.model.graph.restating import location_and_scale, scaled_and_shifted
from bcm.numerics.arrays import Array


class Guide(NamedTuple):
    precision: Array
    """Λ, as (level, component, component). No eigenvalue is negative."""
    pull: Array
    """h, as (level, component)."""


def guide_by(editor: Editor, prior: Factor, standard: Factor, guide: Guide) -> None:
    """Puts z in the place of the standardised effect, which becomes w.

    Each entry of a matrix is a vector over the levels, so that Stan needs no loop.
    """
    steps, w, count = _Steps(editor, prior), standard.value, guide.pull.shape[1]
    location, root = location_and_scale(prior)
    root = steps.named("scale", root)
    if is_vector := len(w.dims) == 1:
        means, roots, ws = [location], {(0, 0): root}, [w]
    else:
        means = [_component(location, k) for k in range(count)]
        roots = {(i, k): formula(f"x[{i + 1}, {k + 1}]", x=root) for i in range(count) for k in range(i + 1)}
        ws = [_component(w, k) for k in range(count)]
    means = [steps.named(f"mean{steps.suffix(k)}", mean) for k, mean in enumerate(means)]
    precision = {}
    for i, k in roots:
        precision[i, k] = precision[k, i] = steps.data("precision", (i, k), guide.precision[:, i, k])
    pulls = [
        _less(steps.data("pull", (i,), guide.pull[:, i]), [(precision[i, k], means[k]) for k in range(count)])
        for i in range(count)
    ]
    pulls = [steps.named(f"excess{steps.suffix(i)}", pull) for i, pull in enumerate(pulls)]

    def rotated(k: int, entries: list[Expr]) -> Expr:
        """Element k of R' times the entries."""
        return total([_times(roots[i, k], entries[i]) for i in range(k, count)])

    c: dict[tuple[int, int], Expr] = {}
    shifts: list[Expr] = []
    for i in range(count):
        for k in range(i + 1):
            scaled = [rotated(k, [precision[j, n] for n in range(count)]) for j in range(count)]
            left = _less(rotated(i, scaled), [(c[i, j], c[k, j]) for j in range(k)])
            entry = formula("sqrt(1 + x)", x=left) if i == k else formula("x / y", x=left, y=c[k, k])
            c[i, k] = steps.named(f"tightness{steps.suffix(i, k)}", entry)
        left = _less(rotated(i, pulls), [(c[i, j], shifts[j]) for j in range(i)])
        shifts.append(steps.named(f"shift{steps.suffix(i)}", formula("x / y", x=left, y=c[i, i])))
    zs: dict[int, Expr] = {}
    for k in reversed(range(count)):
        left = _less(total([shifts[k], ws[k]]), [(c[i, k], z) for i, z in zs.items()])
        zs[k] = steps.named(f"z{steps.suffix(k)}", formula("x / y", x=left, y=c[k, k]))
    z = zs[0] if is_vector else steps.named("z", Stack(w.span, w.dims, operands=tuple(zs[k] for k in range(count))))
    determinant = c[0, 0]
    for k in range(1, count):
        determinant = _times(determinant, c[k, k])
    change = formula("(sum(w * w) - sum(z * z)) / 2 - sum(log(d))", w=w, z=z, d=determinant)
    correction = Factor(prior.shown, Literal(w.span, (), 0.0), CUSTOM, (change,), w.span, observed=True)
    comment = f"with its Jacobian, {written(z)} is the standard normal"
    editor.factors.append(correction._replace(comment=comment))
    editor.define(prior.name, scaled_and_shifted(prior, z, root))
    editor.replace_factor(standard, standard._replace(comment=f"non-centred: {prior.shown} is a function of this"))


class _Steps:
    """Values that are named after the effect, and so computed once."""

    def __init__(self, editor: Editor, prior: Factor) -> None:
        self.editor, self.prior = editor, prior

    def suffix(self, *indices: int) -> str:
        return "".join(f"_{index + 1}" for index in indices) if len(self.prior.value.dims) > 1 else ""

    def named(self, role: str, expr: Expr) -> Expr:
        return self.editor.named(f"{self.prior.shown}_{role}", expr)

    def data(self, role: str, indices: tuple[int, ...], values: Array) -> Expr:
        name = f"{self.prior.shown}_{role}{self.suffix(*indices)}"
        return computed(self.prior, name, self.prior.dims, values, "from a pilot run; 0 gives the same posterior")


def _component(expr: Expr, k: int) -> Expr:
    if isinstance(expr, Broadcast):
        return _component(expr.operands[0], k) if expr.operands[0].dims[-1:] == expr.dims[-1:] else expr.operands[0]
    if isinstance(expr, Stack) and all(len(part.dims) < len(expr.dims) for part in expr.operands):
        return expr.operands[k]
    return formula(f"x[{', ' * (len(expr.dims) - 1)}{k + 1}]", x=expr) if expr.dims else expr


def _times(first: Expr, second: Expr) -> Expr:
    return formula("x * y", x=first, y=second)


def _less(value: Expr, products: Iterable[tuple[Expr, Expr]]) -> Expr:
    for first, second in products:
        if not (isinstance(second, Literal) and second.value == 0):
            value = formula("x - y", x=value, y=_times(first, second))
    return value
