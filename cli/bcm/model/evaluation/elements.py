"""The single numbers of a model's quantities, named as tables show them."""

import itertools
from collections.abc import Iterable

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.expressions import Dims
from bcm.model.queries.components import shown_labels
from bcm.numerics.arrays import Array


def element_names(bound: Bound, name: str, dims: Dims | None = None) -> list[str]:
    return named_elements(
        bound.model.shown(name), list(map(bound.labels, bound.model.nodes[name].dims if dims is None else dims))
    )


def shown_elements(bound: Bound, name: str, dims: Dims | None = None) -> list[str]:
    """As `element_names`, but with components by their names, as people read them."""
    dims = bound.model.nodes[name].dims if dims is None else dims
    return named_elements(bound.model.shown(name), shown_labels(bound, dims))


def named_elements(name: str, labels: list[list[str]]) -> list[str]:
    """`sigma`, `alpha[John Foy]`, `Rho[1,2]`: the last index runs fastest, as in `reshape`."""
    return [name + f"[{','.join(each)}]" * bool(labels) for each in itertools.product(*labels)]


def elements(bound: Bound, draws: Draws, names: Iterable[str]) -> tuple[list[str], Array]:
    """The elements' names, and their draws as (element, draw)."""
    evaluate, labels, rows = Evaluator(bound, draws), [], []
    for name in names:
        labels += element_names(bound, name)
        rows.append(evaluate(bound.model.ref(name)).reshape(-1, evaluate.draw_count))
    return labels, np.concatenate(rows)
