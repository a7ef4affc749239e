"""From the models and rows that a task is given, by either interface, to fits and a Scenario."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bcm.analysis.prediction.scenario import Scenario
from bcm.errors import InputError
from bcm.workflow.in_memory import AtHand, Unfitted
from bcm.workflow.inputs import load_table
from bcm.workflow.labels import label_columns
from bcm.workflow.prior_rows import prior_at
from bcm.workflow.project import Project
from bcm.workflow.provenance import NamedFit

Models = Project | AtHand
Specs = Project | Unfitted
Rows = Mapping[str, Any]
"""The fields of a Scenario that were given. `newdata` is yet to be read, and `layout` says how."""


def scenario_for(rows: Rows) -> Scenario:
    given = dict(rows)
    layout = given.pop("layout", {})
    if "newdata" in given:
        given["newdata"] = load_table(given["newdata"], layout)
    elif layout:
        raise InputError(f"--{next(iter(layout))} says how to read --newdata, which is not given")
    return Scenario(**given)


def with_columns(scenario: Scenario, named: NamedFit) -> Scenario:
    """With those that the fitted rows are grouped or weighted by, which a saved fit may not hold."""
    lacking = scenario.columns_lacking(named.fit.bound.model) if scenario.by or scenario.weight_by else []
    return replace(scenario, columns=label_columns(named.fit, named.origin, lacking)) if lacking else scenario


def opened(models: Models, scenario: Scenario | None = None) -> list[NamedFit]:
    """Their fits, or the draws from their priors. A prior without data takes its rows from the scenario."""
    if isinstance(models, Project) and models.is_prior:
        return [NamedFit(name, prior_at(models.inputs_of(name), scenario, models.say)) for name in models.names]
    return models.fits()


def posteriors(models: Models) -> list[NamedFit]:
    if models.is_prior:
        raise InputError("this needs a fit, and these are draws from a prior", "use bcm.fit.")
    return models.fits()
