"""A problem and its settings as plain values, from which a worker that has no files can fit it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from bcm.errors import BcmError
from bcm.inference.fit import Fit, generator
from bcm.inference.settings import Settings
from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.graph import Column, Data
from bcm.model.problem import Problem, prepare
from bcm.tables.table import Table
from bcm.workflow.fitting import fit_problem, versions_for

Recipe = dict[str, Any]


def recipe(settings: Settings, problem: Problem, *variants: Problem) -> Recipe:
    """It holds only the columns that the problem uses, or its variants under other constants."""
    table, source = problem.bound.table, problem.spec.source
    nodes = (node for each in (problem, *variants) for node in each.model.nodes.values())
    used = sorted({node.expr.name for node in nodes if isinstance(node, Data) and isinstance(node.expr, Column)})
    return {
        "spec": [source.name, source.text],
        "constants": dict(sorted(problem.constants.items())),
        "table": [table.source, table.row_count],
        "columns": {name: np.asarray(table[name]) for name in used},
        "labels": {name: labels for name, labels in table.labels.items() if name in used},
        "settings": asdict(settings),
        "versions": versions_for(settings),
    }


def from_recipe(given: Recipe, constants: Mapping[str, str] | None = None) -> tuple[Problem, Settings]:
    settings = Settings(**given["settings"])
    if (ours := versions_for(settings)["engine"]) != (wanted := given["versions"]["engine"]):
        raise BcmError(f"a worker has {ours}, and not {wanted}", "install the same version on every machine.")
    (source, row_count), columns = given["table"], given["columns"]
    labels = {name: tuple(both) for name, both in given["labels"].items()}
    table = Table(source, tuple(columns), columns.__getitem__, row_count, labels)
    spec = parse(Source(*given["spec"]))
    return prepare(spec, table, given["constants"] if constants is None else constants), settings


def fit_quietly(problem: Problem, settings: Settings) -> Fit:
    return fit_problem(problem, settings, say=lambda _: None)


def seed_for(seed: int, piece: str) -> int:
    return int(generator(seed, piece).integers(2**31 - 1))
