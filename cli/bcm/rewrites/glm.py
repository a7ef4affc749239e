"""Gathering a linear model's slopes into one matrix product, inside Stan's GLM density where there is one."""

from functools import partial

import numpy as np

from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.checker.formula import formula
from bcm.model.distributions.continuous import CUSTOM
from bcm.model.distributions.rewritten import REGRESSIONS, on_threads
from bcm.model.graph.building import computed, spread, total
from bcm.model.graph.expressions import ROWS, Literal, is_call
from bcm.model.graph.nodes import Factor
from bcm.model.queries.design import split
from bcm.rewrites.likelihoods import FEWEST_CELLS, Replacement, coefficients_of, each_likelihood
from bcm.rewrites.sparse_columns import FEWEST_SPARSE, with_lookups

_FEWEST_ROWS_TO_SHARE = 20_000
"""Chosen, so that each thread's work outweighs handing it out."""
_NO_GAIN = Skipped("there are too few slopes or rows to gain anything")


def design_matrices(bound: Bound, threads: int = 1) -> Applied | Skipped:
    """`threads` is how many cores each chain can have to itself."""
    return each_likelihood(bound, partial(_gathered, threads=threads))


def _gathered(draft: Draft, factor: Factor, threads: int) -> Replacement | Skipped:
    bound, distribution = draft.bound, factor.distribution
    position = next((at for at, e in enumerate(factor.arguments) if e.dims == (ROWS,) and not e.is_data), None)
    if position is None or distribution is CUSTOM:
        return Skipped("it has no linear model")
    linear = source = bound.model.definition(factor.arguments[position])
    link = source if is_call(source, "exp", "inv_logit", "Phi") else None
    offset, terms, rest = split(bound, link.operands[0] if link else linear)
    slopes = [term for term in terms if term.matrix or (term.weight and term.weight.dims and not term.codes)]
    count, width = bound.size(ROWS), sum(term.width(bound) for term in slopes)
    regression, taken_in = REGRESSIONS.get(distribution.name, (distribution, ""))
    is_glm = (
        position == 0 and taken_in == (link and link.function.name) and not any(e.dims for e in factor.arguments[1:])
    )
    is_shared = is_glm and threads > 1 and count >= _FEWEST_ROWS_TO_SHARE and len(factor.arguments) == 1
    gains = is_shared or len(slopes) > 1 or (is_glm and width > 1)
    if count * width < FEWEST_CELLS or not (gains or width >= FEWEST_SPARSE):
        return _NO_GAIN
    coefficients = coefficients_of(factor, slopes, draft.add_dim("design", width, factor.span))
    cells = np.hstack([term.columns(bound) for term in slopes])
    cells, coefficients, others = with_lookups(draft, factor, cells, coefficients)
    if not (gains or others):
        return _NO_GAIN
    design = computed(factor, "X", (ROWS, *coefficients.dims), cells, "the design")
    others += [*(term.expression() for term in terms if term not in slopes), *rest, *filter(None, [offset])]
    if not is_glm:
        mean = total([*others, formula("x %*% b", x=design, b=coefficients)])
        mean = formula(f"{link.function.name}(x)", x=mean) if link else mean
        arguments = (*factor.arguments[:position], mean, *factor.arguments[position + 1 :])
        return [factor._replace(arguments=arguments, comment="the slopes are one matrix product")], f"{width} columns"
    intercept = total(others or [Literal(factor.span, (), 0.0)])
    fused = factor._replace(
        distribution=on_threads(regression) if is_shared else regression,
        arguments=(design, spread(intercept, (ROWS,)) if is_shared else intercept, coefficients, *factor.arguments[1:]),
        comment="the linear model and its link are part of this density",
    )
    return [fused], regression.name + f", on {threads} cores a chain" * is_shared
