"""The tables of `bcm dag`."""

from collections.abc import Iterable

import numpy as np

from bcm.analysis.causal import identification
from bcm.analysis.causal.diagram import Diagram
from bcm.analysis.causal.identification import Estimand
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import counted, listing
from bcm.numerics.arrays import Array
from bcm.tables.table import Table

_REJECTED = 0.05
"""The custom, for the chance of any false alarm among all the tests."""


def adjustment_table(diagram: Diagram, estimand: Estimand) -> Result:
    sets = identification.adjustment_sets(diagram, estimand)
    if sets:
        caption = f"Each row is a minimal set of variables to adjust for, to estimate {estimand}."
    else:
        caption = f"No set of observed variables identifies {estimand}."
        if found := identification.instruments(diagram, estimand):
            caption += f" An instrument may: {listing(list(found))}. See --instruments."
    columns = {"adjust_for": _cells(_spaced(names) or "(nothing)" for names in sets)}
    return Result(f"Adjusting for {estimand}", columns, caption + _selection(diagram))


def instrument_table(diagram: Diagram, estimand: Estimand) -> Result:
    found = identification.instruments(diagram, estimand)
    columns = {"instrument": _cells(found), "given": _cells(map(_spaced, found.values()))}
    caption = f"Each is an instrument for {estimand}, once the variables beside it are adjusted for."
    caption = caption if found else f"No observed variable is an instrument for {estimand}."
    return Result(f"Instruments for {estimand}", columns, caption + _selection(diagram))


def independence_table(diagram: Diagram, table: Table | None, interval: Interval) -> Result:
    """With a table, they are tested on it."""
    found = identification.independencies(diagram)
    columns = {
        "x": _cells(each.first for each in found),
        "y": _cells(each.second for each in found),
        "given": _cells(_spaced(each.given) for each in found),
    }
    caption = "If the diagram is right, x and y are independent given the rest of their row."
    caption = (caption if found else "The diagram implies no independence that data could test.") + _selection(diagram)
    if table is None:
        return Result("Implied independencies", columns, caption)
    from bcm.analysis.causal.independence_tests import tested

    tests, cautions = tested(table, found, interval.prob), []
    caption += (
        f" correlation is partial, with its {100 * interval.prob:g}% confidence interval, and p_adjusted allows for"
        " the number of tests. They see linear dependence only, and take the rows as independent."
    )
    failed = [each for each, p in zip(found, tests["p_adjusted"], strict=True) if p < _REJECTED]
    if pairs := list(dict.fromkeys(f"{each.first} of {each.second}" for each in failed)):
        cautions.append(f"the data contradict the diagram, which implies the independence of {listing(pairs)}")
    if untested := int(np.isnan(tests["p_value"]).sum()):
        cautions.append(f"{counted(untested, 'test')} had too few complete rows, or a variable with no variation left")
    return Result("Implied independencies", columns | tests, caption, cautions=(*cautions,), may_be_blank=(*tests,))


def arrow_table(diagram: Diagram) -> Result:
    graph = diagram.graph
    causes = [
        _spaced(sorted(each for each in graph.predecessors(x) if isinstance(each, str))) for x in diagram.variables
    ]
    roles = [" ".join(role for role, names in diagram.roles.items() if x in names) for x in diagram.variables]
    columns = {"variable": _cells(diagram.variables), "causes": _cells(causes), "marked": _cells(roles)}
    shared = [" <-> ".join(each) for each in graph if isinstance(each, tuple)]
    caption = f"Hidden causes join {listing(shared)}. " * bool(shared)
    return Result("Variables", columns, caption + "--exposure with --outcome, or --independencies, asks a question.")


def _selection(diagram: Diagram) -> str:
    selected = diagram.marked("selected")
    return f" The sample is selected on {listing(selected)}." * bool(selected)


def _spaced(names: Iterable[str]) -> str:
    return " ".join(name if name.split() == [name] else f"`{name}`" for name in names)


def _cells(texts: Iterable[str]) -> Array:
    return np.array(list(texts), dtype=str)
