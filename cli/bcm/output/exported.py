"""The arrays of ArviZ's groups, each of which can be had a block at a time."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bcm.analysis.prediction import predict
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.scoring.scores import Observations, log_likelihoods, observations
from bcm.errors import InputError
from bcm.inference.posterior import Fit, Posterior
from bcm.inference.programs.fitted import LOG_LIKELIHOOD, ProgramFit
from bcm.model.evaluation.evaluate import BLOCK_CELLS
from bcm.model.graph.expressions import ROWS, Codes, Ref, Stack
from bcm.model.graph.latent import frozen
from bcm.model.graph.nodes import Data
from bcm.numerics.arrays import Array, row_blocks
from bcm.numerics.deferred import Deferred

Axis = tuple[str, Sequence[Any] | Array]
OBSERVATION = "observation"


class Variable(NamedTuple):
    group: str
    name: str
    axes: list[Axis]
    """The name and labels of each but the draws'."""
    blocks: Callable[[], Iterator[Array]]
    """Consecutive parts along the first axis, with any draws on the last."""
    first: int = 0
    """Which of `axes` has been moved to the front of the blocks."""

    @property
    def has_draws(self) -> bool:
        return not self.group.endswith("_data")


def variables(fit: Posterior, log_likelihood: bool = True, predictive: bool = True) -> Iterator[Variable]:
    """A program has only its draws and any log likelihood of its own."""
    for name in fit.reported:
        pairs = zip(fit.axes(name), fit.shown_labels(name), strict=True)
        axes: list[Axis] = [(axis or f"{name}_dim", labels) for (axis, _), labels in pairs]
        is_terms = isinstance(fit, ProgramFit) and name == LOG_LIKELIHOOD
        group = "log_likelihood" if is_terms else "prior" if fit.is_prior else "posterior"
        if log_likelihood or not is_terms:
            shape = [len(labels) for _, labels in axes]
            longest = max(range(len(shape)), key=shape.__getitem__, default=0)
            yield Variable(group, name, axes, partial(_draws, fit, name, shape, longest), longest)
    if isinstance(fit, Fit) and not isinstance(fit, ProgramFit):
        for outcome in dict.fromkeys(line.shown for line in fit.problem.unimputed.model.likelihoods):
            yield from _of_outcome(fit, observations(fit, outcome), log_likelihood, predictive)
        yield from _constants(fit)


def _draws(fit: Posterior, name: str, shape: list[int], first: int) -> Iterator[Array]:
    if isinstance(draws := fit.by_element(name), Deferred):
        elements = np.moveaxis(np.arange(len(draws)).reshape(shape), first, 0)
        yield from (draws[block] for block in row_blocks(elements, BLOCK_CELLS // fit.draw_count))
    else:
        yield np.moveaxis(draws.reshape(*shape, fit.draw_count), first, 0)


def _whole(values: Array) -> Callable[[], Iterator[Array]]:
    return lambda: iter([values])


def _of_outcome(fit: Fit, observed: Observations, log_likelihood: bool, predictive: bool) -> Iterator[Variable]:
    """All along the same observations. Categories are codes from 1."""
    name, value = observed.outcome, frozen(fit.bound.model.nodes, observed.factors[0].value)
    axes: list[Axis] = [(OBSERVATION, observed.rows)]
    if log_likelihood and not fit.is_prior:
        yield Variable("log_likelihood", name, axes, partial(log_likelihoods, fit, observed))
    values = fit.bound.value(value).reshape(len(observed.counted), -1)[observed.counted]
    if (width := values.shape[1]) > 1:
        parts = [each.span.text for each in value.operands] if isinstance(value, Stack) else []
        axes = [*axes, (f"{name}_dim", parts if len(parts) == width else fit.bound.labels(value.dims[-1]))]
    is_whole = observed.factors[0].distribution.discrete or isinstance(value, Codes)
    shaped = partial(_shaped, has_parts=width > 1, is_whole=is_whole and not fit.is_prior)
    if not fit.is_prior:  # whose outcomes may be placeholders
        yield Variable("observed_data", name, axes, _whole(shaped(values)))
    if predictive and fit.draw_count > 1:
        with suppress(InputError):  # a custom density cannot be drawn from
            next(_simulated(fit, observed, width))
            group = "prior_predictive" if fit.is_prior else "posterior_predictive"
            yield Variable(group, name, axes, lambda: map(shaped, _simulated(fit, observed, width)))


def _shaped(values: Array, has_parts: bool, is_whole: bool) -> Array:
    """ArviZ tells counts from measurements by their type."""
    return (values if has_parts else values[:, 0]).astype(np.int64 if is_whole else float)


def _simulated(fit: Fit, observed: Observations, width: int) -> Iterator[Array]:
    """As (observation, part, draw)."""
    prediction, start = predict.sim(fit, Scenario(), [observed.outcome]), 0
    (quantity,) = prediction.quantities
    for block in itertools.islice(prediction.blocks(quantity), None if ROWS in quantity.dims else 1):
        drawn = 1 + block.argmax(axis=1) if observed.factors[0].distribution.outcomes else block
        cells = drawn.reshape(-1, width, fit.draw_count)
        yield cells[observed.counted[start : (start := start + len(cells))]]


def _constants(fit: Fit) -> Iterator[Variable]:
    """The named data that the model uses, other than its outcomes: by row, or single values."""
    bound = fit.problem.unimputed
    model, outcomes = bound.model, {line.name for line in bound.model.likelihoods}
    reached = model.reach(expr for line in model.factors for expr in line.expressions[1:])
    for name in dict.fromkeys(expr.name for expr in reached if isinstance(expr, Ref)):
        node = model.nodes[name]
        is_plain = node.dims[:1] in ((), (ROWS,)) and ROWS not in node.dims[1:]
        if isinstance(node, Data) and is_plain and not node.origin and name not in outcomes:
            axes: list[Axis] = [
                (OBSERVATION, bound.source_rows) if dim == ROWS else (f"{name}_dim", bound.labels(dim))
                for dim in node.dims
            ]
            yield Variable("constant_data", name, axes, _whole(bound.value(node.expr)))
