"""The left side of a formula: the outcome as the spec must have it, and what is said of it after the bar."""

from typing import NamedTuple

import numpy as np

from bcm.errors import counted, did_you_mean, listing
from bcm.formulas.draft import Draft, Line, listed
from bcm.formulas.families import Family
from bcm.formulas.frame import Variable
from bcm.formulas.notation import code, stan_name
from bcm.formulas.parsing import is_call, matched, needed, word
from bcm.formulas.request import Outcome
from bcm.language.source import SpecError
from bcm.language.syntax import Expression, Name
from bcm.numerics.arrays import Array

_CENSORING = {"left": "-1", "none": "0", "right": "1", "interval": "2"}
_SYNONYMS = {"FALSE": "0", "TRUE": "1"}
_MOST_CATEGORIES = 200
"""A chosen limit, beyond which an outcome is surely a measurement."""


class Response(NamedTuple):
    name: str
    values: Array | None = None
    """Those that the default priors go by."""
    categories: tuple[str, ...] = ()


def read_response(outcome: Outcome, family: Family, draft: Draft) -> Response:
    node = outcome.response
    if is_call(node, "cbind", "Surv"):
        hint = "write y | trials(n) for successes, t | cens(c) for censoring, and mvbind(a, b) for several outcomes."
        raise SpecError(f"{node.span.text} is not supported as this outcome", node.span, hint)
    if family.name == "bernoulli":
        return _binary(outcome, draft)
    if family.is_ordinal or family.name == "categorical":
        return _categories(outcome, family, draft)
    hint = "for categories, choose the family bernoulli, categorical or cumulative."
    values = draft.frame.numbers(node, f"a {family.name} outcome", hint)
    if draft.request.is_family_assumed and values.min() == 0 and not (values % 1).any():
        likely = "bernoulli" if values.max() == 1 else "poisson or negbinomial"
        draft.notes.append(f"the family is gaussian, though {node.span.text} looks like a count. See --family {likely}")
    return Response(
        draft.column(node, outcome.name), values if draft.request.has_brms_priors else values[~np.isnan(values)]
    )


def _binary(outcome: Outcome, draft: Draft) -> Response:
    """The second of two values is the success."""
    node = outcome.response
    variable = draft.frame.variable(node)
    if variable.is_logical or (not variable.is_category and np.isin(variable.values, (0, 1)).all()):
        is_used = draft.request.has_brms_priors and not variable.is_logical
        return Response(draft.column(node, outcome.name), variable.values if is_used else None)
    if len((variable := draft.frame.category(node)).levels) != 2:
        found = f"{counted(len(variable.levels), 'value')}: {listing(variable.levels)}"
        hint = "for successes among trials, write y | trials(n) with the family binomial; or in glm, cbind(y, n - y)."
        raise SpecError(f"this outcome must have two values, and it has {found}", node.span, hint)
    success = draft.tests(variable)[1]
    return Response(draft.define(f"{outcome.name}_is_{stan_name(variable.levels[1])}", success, node.span))


def _categories(outcome: Outcome, family: Family, draft: Draft) -> Response:
    node = outcome.response
    variable = draft.frame.variable(node)
    if is_numbered := family.is_ordinal and not variable.is_category:
        if (variable.values % 1).any() or variable.values.ndim > 1:
            raise SpecError("an ordinal outcome is whole numbers, or an ordered factor", node.span)
        count = int(variable.values.max() - min(variable.values.min(), 1)) + 1
    else:
        count = len((variable := draft.frame.category(node)).levels)
    if not 2 <= count <= _MOST_CATEGORIES:
        raise SpecError(f"this outcome has {count:,} categories, and needs from 2 to {_MOST_CATEGORIES}", node.span)
    if is_numbered:
        name = draft.column(node, outcome.name)
        if (least := variable.values.min()) < 1:  # the thresholds are counted from it
            draft.require(f"min({name}) == {least:g}", node.span)
        return Response(name, None, tuple(map(str, range(count))))
    return Response(_as_factor(variable, outcome, draft, family.is_ordinal), None, variable.levels)


def _as_factor(variable: Variable, outcome: Outcome, draft: Draft, is_ordinal: bool) -> str:
    """Under the column's own name if it can be. Coefficients and thresholds go by the levels' places, so the levels
    are listed, and keep those places in a table that lacks one."""
    node, frame, cells = variable.node, draft.frame, variable.cells
    is_own = isinstance(node, Name) and node.name not in (*frame.derived, *frame.read)
    if isinstance(node, Name) and variable.is_full_factor and not is_own:
        draft.require(f"levels({draft.written(node)}) == {listed(cells)}", node.span)
        return code(node)
    factor, written = f"factor({variable.tested}, levels = {listed(cells)})", draft.written(node)
    if variable.is_logical or (is_ordinal and not variable.is_full_factor):  # a list would state an order
        factor = code(variable.as_factor)
    if not is_own:
        return draft.define(outcome.name + "_level" * isinstance(node, Name), factor, node.span)
    draft.data.append(Line(f"{written} <- {factor}", node.span))
    return written


def first_category(family: Family, response: Response) -> str:
    if (name := word(family.reference, response.categories[0])) not in response.categories:
        hint = did_you_mean(name, response.categories, "categories")
        raise SpecError(f"the outcome has no category '{name}'", (family.reference or family).span, hint)
    return name


def added_column(outcome: Outcome, addition: str, draft: Draft) -> str:
    """The one argument of `trials`, `rate` or `weights`."""
    call = outcome.additions[addition]
    return draft.operand(needed(matched(call, ["x"]), "x", call), f"the argument of {addition}()")


def modifiers(outcome: Outcome, family: Family, draft: Draft) -> str:
    """What follows the distribution on the outcome's line."""
    parts = [""]
    if call := outcome.additions.get("trunc"):
        given = matched(call, ["lb", "ub"])
        ends = [draft.operand(given[end], "a bound") if end in given else "" for end in ("lb", "ub")]
        parts.append(f"T[{', '.join('' if end.strip('(-)') == 'Inf' else end for end in ends)}]")
    if (call := outcome.additions.get("cens")) and (sides := _censoring(call, draft)):
        parts.append(f"censored({', '.join(sides + ['strict = TRUE'] * family.kind.is_count)})")
    if "weights" in outcome.additions:
        parts.append(f"weights({added_column(outcome, 'weights', draft)})")
    if call := outcome.additions.get("mi"):
        matched(call, [])
    return " & ".join(parts)


def _censoring(call: Expression, draft: Draft) -> list[str]:
    given = matched(call, ["x", "y2"])
    node = needed(given, "x", call)
    variable, sides = draft.frame.category(node), []
    for level, test in zip(variable.levels, draft.tests(variable), strict=True):
        level = _SYNONYMS.get(level, level)
        if not (side := next((x for x, number in _CENSORING.items() if level == number or x.startswith(level)), None)):
            hint = "they are -1 or left, 0 or none, 1 or right, and 2 or interval. For 1 = dead, write cens(1 - dead)."
            raise SpecError(f"'{level}' is not a kind of censoring", node.span, hint)
        sides += [f"{side} = {test}"] * (side != "none")
        if side == "interval":
            sides.append(f"upper = {draft.operand(needed(given, 'y2', call), 'the end of an interval')}")
    return sides
