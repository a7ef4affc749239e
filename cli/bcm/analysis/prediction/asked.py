"""An expression that the user asks for, and the summaries over rows that it holds."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.analysis.prediction.quantities import Quantity, of_expression
from bcm.analysis.prediction.weighting import Weighting
from bcm.inference.posterior import Fit
from bcm.language import syntax
from bcm.language.expressions import parse_expression
from bcm.language.source import Source, SpecError
from bcm.model.binding.bound import Bound
from bcm.model.distributions.continuous import FLAT
from bcm.model.evaluation.operations import operate
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Apply, Expr, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Factor
from bcm.model.problem import Problem, prepare
from bcm.model.queries.components import by_position
from bcm.numerics.arrays import Array

CONTRAST = "`contrast"


class RowSummary(NamedTuple):
    name: str
    """Of the parameter that stands for it."""
    call: Expr
    operands: Sequence[Expr]
    """Those of the call, as the graph now has them."""

    def value(self, bound: Bound, blocks: Callable[[Expr], Iterator[Array]], weighting: Weighting) -> Array:
        """As (group, *dims, draw). `blocks` gives an operand as (row, element, draw)."""
        call, first = self.call, self.operands[0]
        is_one_for_each_row = isinstance(call, Apply) and call.function.reduces and first.dims == (ROWS,)
        if is_one_for_each_row and is_call(call, "mean", "sum") and not first.is_data:
            return (weighting.means if is_call(call, "mean") else weighting.sums)(blocks(first))[:, 0]
        is_plain = np.ptp(weighting.weights) == 0
        if not (is_plain or (is_one_for_each_row and is_call(call, "mean", "sum"))) or (
            weighting.labels and not is_one_for_each_row
        ):
            raise SpecError("this cannot be weighted, or taken by group", call.span, "mean() and sum() can.")
        wholes = [np.concatenate(list(blocks(each))) for each in self.operands]
        if is_call(call, "mean", "sum") and is_one_for_each_row:
            is_present = ~np.isnan(wholes[0][:, 0, 0])
            present = weighting._replace(weights=weighting.weights * is_present)
            return (present.means if is_call(call, "mean") else present.sums)([np.nan_to_num(wholes[0])])[:, 0]
        found = []
        for group in range(weighting.group_count):
            operands = [
                whole[weighting.groups == group].reshape(-1, *bound.shape(each.dims[1:]), whole.shape[-1])
                if each.dims[:1] == (ROWS,)
                else whole[0].reshape(*bound.shape(each.dims), -1)
                for each, whole in zip(self.operands, wholes, strict=True)
            ]
            if isinstance(call, Apply) and call.function.learn and operands[0].shape[-1] == 1:
                found.append(call.function.learn(*(each[..., 0] for each in operands))[0][..., None])
            else:
                found.append(operate(call, operands, bound.size))
        return np.array(found)


def with_summaries(bound: Bound, of_data: bool) -> tuple[Bound, Expr, list[RowSummary]]:
    """In the contrast, each summary over the rows gives way to a parameter. Those that others need come first.

    One of data alone counts only if `of_data`, and never within a row's term, where it centres or scales as fitted.
    """
    editor, found = Editor(bound.model), list[RowSummary]()

    def taken_out(part: Expr, of_data: bool) -> Expr:
        of_data = of_data and ROWS not in part.dims
        if part.is_data and not of_data:
            return part
        operands = tuple(taken_out(each, of_data) for each in part.operands)
        is_summary = ROWS not in part.dims and any(each.dims[:1] == (ROWS,) for each in operands)
        if not is_summary or (
            part.is_data and not (isinstance(part, Apply) and part.function.reduces and not part.dims)
        ):
            return part if operands == part.operands else replace(part, operands=operands)
        stand_in = editor.add_parameter("summary", part.dims, part.span)
        editor.factors.append(Factor(stand_in.name, stand_in, FLAT, (), part.span, False))
        found.append(RowSummary(stand_in.name, part, operands))
        return stand_in

    outer = taken_out(bound.model.nodes[CONTRAST].expr, of_data)  # type: ignore[union-attr]
    edited = bound.with_model(editor.finished())
    edited.before_imputing = None  # that graph lacks the new parameters
    return edited, outer, found


def is_ratio(model: Model, expr: Expr) -> bool:
    """Whether it is to be held against 1 and not 0: a quotient of estimates or an exponential, times any constant."""
    source = model.definition(expr)
    estimates = [each for each in source.operands if not each.is_data]
    if is_call(source, "*", "/") and len(estimates) == 1:
        return is_ratio(model, estimates[0])
    return is_call(source, "/", "exp")


def with_line(problem: Problem, asked: Source, prior_only: bool = False) -> tuple[Problem, syntax.Expression]:
    """With an expression as one more line of the spec, called CONTRAST, which is checked like any other."""
    spec, constants, bound = problem
    value = parse_expression(asked._replace(text=_with_quoted_labels(bound, by_position(bound, asked.text))))
    name = syntax.Name(CONTRAST, value.span)
    line = syntax.Assignment(name, value, value.span, block=name, is_asked=True)
    longer = prepare(
        spec._replace(statements=(*spec.statements, line)), bound.table, constants, bound.learnt, prior_only
    )
    if isinstance(longer.model.nodes[CONTRAST], Data):
        raise SpecError("this holds no parameter", value.span)
    return longer, value


def with_contrast(fit: Fit, expression: str) -> tuple[Fit, Quantity]:
    problem, value = with_line(fit.problem, Source("contrast", expression), fit.is_prior)
    node = problem.model.nodes[CONTRAST]
    if any(problem.bound.shape(p.dims) != fit.draws[p.name].shape[:-1] for p in problem.model.parameters):
        raise SpecError("this indexes a parameter by a column that has other levels", value.span)
    is_compound = isinstance(value, syntax.Call) and not value.function.name[0].isalpha()
    label = f"({expression.strip()})" if is_compound and set(node.dims) - {ROWS} else expression.strip()
    return replace(fit, problem=problem), of_expression(label, problem.model.ref(CONTRAST))


def _with_quoted_labels(bound: Bound, expression: str) -> str:
    """Tables print `a[John Foy]`, `a[007]` and `b_x:z`, which a spec would write in quotes."""
    nodes = bound.model.nodes
    words = r"""`[^`]*`|"[^"]*"|'[^']*'|[\w.]+(?::[\w.]+)+"""
    expression = re.sub(words, lambda word: f"`{word[0]}`" if word[0] in nodes else word[0], expression)

    def quoted(match: re.Match[str]) -> str:
        name, label = match["name"], match["label"].strip()
        dims = nodes[name].dims if name in nodes else ()
        is_level = len(dims) == 1 and dims[0].kind == "levels" and label in bound.labels(dims[0])
        is_column = label in nodes and nodes[label].dims == (ROWS,)
        return f"{name}[{json.dumps(label, ensure_ascii=False)}]" if is_level and not is_column else match[0]

    return re.sub(r"(?P<name>[\w.]+)\[(?P<label>[^\]]*)\]", quoted, expression)
