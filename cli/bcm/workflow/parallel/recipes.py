"""A problem and its settings as plain values, from which a worker that has no files can fit it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bcm.errors import BcmError
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.problem import Problem, prepare
from bcm.workflow.fitting import versions_for
from bcm.workflow.store.saved_table import plain_table, restored_table

Recipe = dict[str, Any]


def recipe(settings: Settings, problem: Problem, *variants: Problem) -> Recipe:
    """It holds only the cells that the problem uses, or its variants under other constants."""
    source = problem.spec.source
    return {
        "spec": [source.name, source.text],
        "constants": dict(sorted(problem.constants.items())),
        "table": plain_table(problem.bound, [each.bound for each in variants]),
        "settings": asdict(settings),
        "versions": versions_for(settings),
    }


def from_recipe(given: Recipe, constants: Mapping[str, str] | None = None) -> tuple[Problem, Settings]:
    settings = Settings(**given["settings"])
    if (ours := versions_for(settings)["engine"]) != (wanted := given["versions"]["engine"]):
        raise BcmError(f"a worker has {ours}, and not {wanted}", "install the same version on every machine.")
    table = restored_table(given["table"])
    spec = parse(Source(*given["spec"]))
    return prepare(spec, table, given["constants"] if constants is None else constants), settings


def seed_for(seed: int, piece: str) -> int:
    return int(generator(seed, piece).integers(2**31 - 1))
