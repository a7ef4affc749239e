"""What the tests of formulas share."""

import json
from pathlib import Path

import numpy as np

from bcm.model.evaluation.evaluate import Evaluator
from bcm.workflow.inputs import Inputs, spec_source
from bcm.workflow.provenance import Options, Place

RECORDED = Path(__file__).parent / "formulas/r"
TABLE = RECORDED / "table.csv"
HEADER = f"""data("{TABLE.as_posix()}", A = "{(RECORDED / "kinship.csv").as_posix()}")
o <- ordered(dose, levels = c("none", "some", "much", "all"))
M <- cbind(x^2, z^2, w^2)
"""


def answers(name):
    return [json.loads(line) for line in (RECORDED / name).read_text().splitlines()]


def called(call, header=HEADER, data=None):
    """The inputs of a file that holds this call."""
    return Inputs(Place("memory", "spec"), spec_source("call.bcm", header + call), Options(data))


def bare(formula, data=TABLE, family=None, prior=()):
    own = {name: x for name, x in (("family", family), ("prior", list(prior))) if x}
    return Inputs(Place("formula", formula), spec_source("formula", formula), Options(data, formula=own))


def loadings(bound, draws, quantity, names):
    """What each element of these parameters adds to a quantity that is linear in them, and the rest of it."""

    def at(changed):
        values = {name: np.zeros_like(x) if name in names else x for name, x in draws.items()} | changed
        return np.broadcast_to(Evaluator(bound, values)(bound.model.ref(quantity))[..., 0], len(bound.source_rows))

    rest, columns = at({}), []
    for name in names:
        for unit in np.eye(draws[name][..., 0].size):
            columns.append(
                at({name: np.broadcast_to(unit.reshape(*draws[name].shape[:-1], 1), draws[name].shape)}) - rest
            )
    return np.column_stack(columns), rest
