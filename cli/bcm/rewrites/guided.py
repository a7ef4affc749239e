"""Standardising the z of a non-centred effect by what the data say about each level.

Let a level's log likelihood be about h'a - a'Λa/2, and its prior give a = m + R z. Then z is about normal, with
precision P = I + R'ΛR = CC' and mean P⁻¹R'(h - Λm). So z = C'⁻¹(C⁻¹R'(h - Λm) + w) leaves w near a standard normal
at every scale. With the Jacobian, this change of variables is exact for any h and Λ. At 0 it is z = w.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.graph.building import computed, total
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Broadcast, Expr, Literal, Stack
from bcm.model.graph.nodes import Factor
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
    w, count = standard.value, guide.pull.shape[1]

    def label(role: str, at: tuple[int, ...]) -> str:
        return "_".join([prior.shown, role, *(str(index + 1) for index in at if len(w.dims) > 1)])

    def named(expr: Expr, role: str, *at: int) -> Expr:
        return editor.named(label(role, at), expr)

    def known(values: Array, role: str, *at: int) -> Expr:
        return computed(prior, label(role, at), prior.dims, values, "from a pilot run; 0 gives the same posterior")

    location, root = location_and_scale(prior)
    root = named(root, "scale")
    if is_vector := len(w.dims) == 1:
        means, roots, ws = [location], {(0, 0): root}, [w]
    else:
        means = [_component(location, k) for k in range(count)]
        roots = {(i, k): formula(f"x[{i + 1}, {k + 1}]", x=root) for i in range(count) for k in range(i + 1)}
        ws = [_component(w, k) for k in range(count)]
    means = [named(mean, "mean", k) for k, mean in enumerate(means)]
    precision = {}
    for i, k in roots:
        precision[i, k] = precision[k, i] = known(guide.precision[:, i, k], "precision", i, k)
    pulls = [
        _less(known(guide.pull[:, i], "pull", i), [(precision[i, k], means[k]) for k in range(count)])
        for i in range(count)
    ]
    pulls = [named(pull, "excess", i) for i, pull in enumerate(pulls)]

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
            c[i, k] = named(entry, "tightness", i, k)
        left = _less(rotated(i, pulls), [(c[i, j], shifts[j]) for j in range(i)])
        shifts.append(named(formula("x / y", x=left, y=c[i, i]), "shift", i))
    zs: dict[int, Expr] = {}
    for k in reversed(range(count)):
        left = _less(total([shifts[k], ws[k]]), [(c[i, k], z) for i, z in zs.items()])
        zs[k] = named(formula("x / y", x=left, y=c[k, k]), "z", k)
    z = zs[0] if is_vector else named(Stack(w.span, w.dims, operands=tuple(zs[k] for k in range(count))), "z")
    determinant = reduce(_times, (c[k, k] for k in range(count)))
    change = formula("(sum(w * w) - sum(z * z)) / 2 - sum(log(d))", w=w, z=z, d=determinant)
    correction = Factor(prior.shown, Literal(w.span, (), 0.0), CUSTOM, (change,), w.span, observed=True)
    comment = f"with its Jacobian, {written(z)} is the standard normal"
    editor.factors.append(correction._replace(comment=comment))
    editor.define(prior.name, scaled_and_shifted(prior, z, root))
    editor.replace_factor(standard, standard._replace(comment=f"non-centred: {prior.shown} is a function of this"))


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
