"""Prior prediction from a spec that has no data, where the rows asked for are the only table there is."""

from dataclasses import replace

import numpy as np

from bcm.analysis.grid import Where, parse_values
from bcm.inference.fit import Fit
from bcm.model.arguments import Array
from bcm.model.levels import number_in
from bcm.tables.reading import table_from
from bcm.workflow.fitting import Say, prior_for
from bcm.workflow.inputs import Inputs


def prior_at(inputs: Inputs, where: Where, say: Say) -> Fit:
    if inputs.places or not (where.at or where.newdata):
        return prior_for(inputs, say)
    if (table := where.newdata) is not None:
        old_names = {where.rename.get(name, name): name for name in table.names}
        return prior_for(inputs, say, replace(table, names=tuple(old_names), load=lambda name: table[old_names[name]]))
    axes = [_typed(parse_values(name, values)) for name, values in where.at.items()]
    longest = max(map(len, axes))
    columns = {name: np.resize(axis, longest) for name, axis in zip(where.at, axes, strict=True)}
    return prior_for(inputs, say, table_from(columns, "--at"))


def _typed(values: Array) -> Array:
    numbers = [number_in(cell) for cell in values.tolist()] if values.dtype.kind == "U" else [None]
    return values if None in numbers else np.array(numbers)
