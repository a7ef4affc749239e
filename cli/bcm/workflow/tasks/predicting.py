"""`link`, `sim` and `contrast`, of one model or of a mixture of several."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from bcm.analysis.prediction import predict as predictions
from bcm.analysis.prediction.model_average import aligned, model_average
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.tabulate import draw_table, interval_table
from bcm.analysis.result import Result
from bcm.analysis.scoring.compare import Entry, apart, require_same_observations
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.of_draws import contrast_of_draws
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.inference.programs.fitted import ProgramFit
from bcm.inference.settings import option_name
from bcm.workflow.comparison import Comparison
from bcm.workflow.opening import Models, Rows, opened, scenario_for, with_columns
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.scoring import Scoring


@dataclass(frozen=True)
class Question:
    kind: Literal["link", "sim", "contrast"]
    only: Collection[str] = ()
    expression: str = ""
    expected: bool = False
    per_draw: bool = False

    def put_to(self, fit: Fit, scenario: Scenario) -> Prediction:
        if self.kind == "contrast":
            return predictions.contrast(fit, self.expression, scenario)
        if self.kind == "link":
            return predictions.link(fit, scenario, self.only, self.expected)
        return predictions.sim(fit, scenario, self.only)


def predict(
    models: Models,
    question: Question,
    rows: Rows,
    interval: Interval,
    scoring: Mapping[str, Any],
    executor: Executor | None = None,
) -> Result:
    """`scoring` holds the fields of a Scoring that were given, by which several models are weighed."""
    if len(models.names) > 1:
        prediction: Prediction = _mixture(models, question, dict(rows), dict(scoring), executor or Executor())
    elif scoring:
        raise InputError(f"{option_name(next(iter(scoring)))} is for weighing several models, and there is one")
    else:
        scenario = scenario_for(rows)
        [named] = opened(models, scenario)
        if isinstance(named.fit, ProgramFit) and question.kind == "contrast" and scenario == Scenario():
            return contrast_of_draws(named.fit, question.expression, interval, question.per_draw)
        prediction = question.put_to(named.fit, with_columns(scenario, named))
    if question.per_draw:
        return draw_table(prediction)
    return interval_table(prediction, interval, question.kind == "contrast")


def _mixture(
    models: Models, question: Question, rows: dict[str, Any], scoring: dict[str, Any], executor: Executor
) -> Prediction:
    """The models are compared last, so that a mistake in the rows shows before any refit."""
    if models.is_prior:
        raise InputError("weights come from fits, so --prior goes with one MODEL")
    if rows.get("do"):
        raise InputError(
            "--do goes with one MODEL", "predicting well says nothing of which model has the causes right."
        )
    if scoring.get("criterion") == "kfold" and "fold_by" not in scoring and len(rows.get("by", ())) == 1:
        if rows.get("average"):
            models.say("--by parts the average, and the folds are random. --fold-by holds out whole groups")
        else:
            [scoring["fold_by"]] = rows.pop("by")
    how, scenario = Scoring(**{"weights": "stacking", **scoring}), scenario_for(rows)
    fits = models.fits()
    entries = how.narrowed([how.entry(each) for each in fits])
    require_same_observations(entries)
    of_outcome = question.kind == "sim" or question.expected
    if not of_outcome:
        for alike in zip(*map(apart, entries), strict=False):
            _require_one_meaning(list(alike))
    named = {id(each.fit): (each, list(entry.observed.lines)) for each, entry in zip(fits, entries, strict=True)}

    def prediction(fit: Fit, own: Scenario) -> Prediction:
        source, outcomes = named[id(fit)]
        own = with_columns(own, source)
        if question.only or not of_outcome:
            return question.put_to(fit, own)
        # The weights are for the scored outcome, which has the same values in all, whatever each spec calls it.
        found = replace(question, only=outcomes).put_to(fit, own)
        if outcomes[1:]:
            return found
        return replace(found, quantities=[each._replace(name=entries[0].observed.outcome) for each in found.quantities])

    parts = aligned({each.name: each.fit for each in entries}, prediction, scenario)
    return model_average(parts, Comparison(fits, entries, how, executor).table())


def _require_one_meaning(entries: list[Entry]) -> None:
    """`mu` is the outcome's middle under a normal and a Student t, but that of its logarithm under a log-normal."""
    families = [each.observed.factors[0].distribution for each in entries]
    names = list(dict.fromkeys(family.name for family in families))
    if (
        names[1:]
        and not all(family.location_scale for family in families)
        and not all(family.discrete for family in families)
    ):
        raise InputError(
            f"a linear model need not mean the same under {listing(names)}", "use sim, which mixes the outcomes."
        )
