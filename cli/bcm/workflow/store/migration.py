"""Opening the fits that earlier releases saved, and telling whether their sources still mean the same."""

from dataclasses import replace
from typing import Any

import numpy as np

from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.evaluation.elements import element_names
from bcm.model.graph.expressions import Apply
from bcm.model.graph.nodes import Deterministic
from bcm.model.problem import Problem, prepare
from bcm.numerics.arrays import Array
from bcm.tables.table import Traits
from bcm.workflow.inputs import Inputs
from bcm.workflow.provenance import Made
from bcm.workflow.store.saved_table import restored_table


def in_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """From format 1, whose table has every row and whose summaries go by their place in the spec."""
    old = manifest["table"]
    plain: dict[str, Any] = {"spelt": None, "cut": [], "traits": Traits()._asdict()}
    columns = {name: {"values": x, "labels": old["labels"].get(name), **plain} for name, x in old["columns"].items()}
    table = old | {"columns": columns, "kept": None, "filters": [], "has_traits": False, "is_format_1": True}
    learnt = {}
    if manifest["learnt"]:
        spec = parse(Source(manifest["spec"]["name"], manifest["spec"]["text"]))
        model = prepare(spec, restored_table(table), manifest["options"]["constants"], learnt={}).model
        for call in model.reach([*model.expressions, *map(model.ref, model.nodes)]):
            if isinstance(call, Apply) and (place := _place_of(call)) in manifest["learnt"]:
                learnt[call.key] = manifest["learnt"][place]
    return {**manifest, "table": table, "learnt": learnt}


def read_again(earlier: Made, inputs: Inputs) -> tuple[Made, str | None]:
    """Another release's fit on its unchanged sources as they are read today, or else why it must be made again."""
    fit, origin = earlier
    if inputs.uses_saved_copy and not origin.spec.is_readable:
        return earlier, None
    today = prepare(inputs.spec, inputs.table, inputs.options.constants)
    if not _means_the_same(fit.problem, today):
        return earlier, f"bcm {origin.versions['bcm']} read its spec or data otherwise (see CHANGELOG.md)"
    return Made(replace(fit, problem=today), origin), None


def _means_the_same(old: Problem, new: Problem) -> bool:
    """Whether one spec, read by two releases, has the same parameters and gives them the same numbers."""
    if _elements(old) != _elements(new) or len(ours := _numbers(old)) != len(theirs := _numbers(new)):
        return False
    return all(map(_are_equal, ours, theirs))


def _place_of(call: Apply) -> str:
    return f"{call.function.name} at {call.span.start}: {call.span.text}"


def _elements(problem: Problem) -> list[str]:
    return [name for parameter in problem.model.parameters for name in element_names(problem.bound, parameter.name)]


def _numbers(problem: Problem) -> list[Array]:
    """Each piece of data where it meets the parameters."""
    model = problem.model
    roots = model.expressions + [node.expr for node in model.nodes.values() if isinstance(node, Deterministic)]
    return [problem.bound.value(expr) for expr in model.reach(roots, stop=lambda expr: expr.is_data) if expr.is_data]


def _are_equal(old: Array, new: Array) -> bool:
    """But for the last digits, which depend on the order of a sum. The margin of some 5,000 roundings is chosen."""
    if old.shape != new.shape or "U" in (old.dtype.kind, new.dtype.kind):
        return np.array_equal(old, new)
    return np.allclose(old, new, rtol=1e-12, atol=1e-12 * np.abs(old[np.isfinite(old)]).max(initial=0), equal_nan=True)
