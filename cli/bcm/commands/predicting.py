"""`link`, `sim` and `contrast`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from bcm.commands.options import (
    Command,
    command,
    fit_options,
    interval_options,
    model_argument,
    output_options,
    pairs,
    prior_option,
    split_names,
    where_options,
)
from bcm.commands.scoring import scoring_options
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.analysis.prediction.predict import Prediction
    from bcm.analysis.prediction.scenario import Scenario
    from bcm.analysis.summaries.intervals import Interval
    from bcm.commands.session import Delivery, Session, Subject
    from bcm.inference.posterior import Fit
    from bcm.workflow.parallel.executor import Executor

_per_draw_option = click.option("--per-draw", is_flag=True, help="Every draw, and not their summary.")
_only_option = click.option("--only", metavar="NAMES", multiple=True, help="Only these quantities.")


def _prediction_options(function: Command) -> Command:
    for decorate in (
        fit_options,
        interval_options,
        output_options,
        where_options,
        _per_draw_option,
        prior_option,
    ):
        function = decorate(function)
    return function


def _deliver(
    stem: str,
    predict: "Callable[[Fit, Scenario], Prediction]",
    also_at: dict[str, str],
    model: "str | Prediction",
    prior: bool,
    per_draw: bool,
    where: "Scenario",
    session: "Session",
    delivery: "Delivery",
    interval: "Interval",
) -> None:
    from bcm.analysis.prediction.tabulate import draw_table, interval_table

    home: Subject | None
    if isinstance(model, str):
        home = session.subject(model, prior, where if where.newdata else replace(where, at={**where.at, **also_at}))
        prediction = predict(home.fit, where)
    else:
        home, prediction = None, model
    result = draw_table(prediction) if per_draw else interval_table(prediction, interval, stem == "contrast")
    delivery(result, session, home, stem + "-draws" * per_draw)


def _one_or_mixed(
    kind: str,
    models: Sequence[str],
    only: list[str],
    scoring: dict[str, Any],
    executor: "Executor",
    shared: dict[str, Any],
) -> "str | Prediction":
    """The one model's name, or the prediction of several."""
    if len(set(models)) == 1:
        if scoring:
            raise InputError(f"--{next(iter(scoring))} is for weighing several models, and there is one")
        return models[0]
    from bcm.workflow.comparison import Scoring
    from bcm.workflow.tasks.averaging import averaged
    from bcm.workflow.tasks.comparing import saved_comparison

    if shared["prior"]:
        raise InputError("weights come from fits, so --prior goes with one MODEL")
    how = Scoring(**{"weights": "stacking", **scoring})
    fits = shared["session"].open_all(models)
    entries = [how.entry(saved.name, saved.fit) for saved in fits]
    return averaged(kind, entries, shared["where"], only, lambda: saved_comparison(fits, entries, how, executor))


@command()
@model_argument(many=True)
@_only_option
@scoring_options
@_prediction_options
def link(models: list[str], only: list[str], scoring: dict[str, Any], executor: "Executor", **shared: Any) -> None:
    """Intervals of the linear models.

    With several MODELs, of a mixture of their draws, by the weights of 'bcm compare'.

    \b
    Examples:
      bcm link ch08-rugged-slope --at rugged_std=0:1:51 --at cont_idx=1,2
      bcm link ch04-height-weight --newdata people.csv
      bcm link ch08-rugged-draft --prior --at rugged_std=0,1 --per-draw
    """
    from bcm.analysis.prediction import predict

    model = _one_or_mixed("link", models, names := split_names(only), scoring, executor, shared)
    _deliver("link", lambda fit, where: predict.link(fit, where, names), {}, model, **shared)


@command()
@model_argument(many=True)
@_only_option
@click.option("--do", metavar="NAME=VALUES", multiple=True, help="Set a cause, and simulate all that depends on it.")
@scoring_options
@_prediction_options
def sim(
    models: list[str], only: list[str], do: list[str], scoring: dict[str, Any], executor: "Executor", **shared: Any
) -> None:
    """Intervals of simulated outcomes.

    With several MODELs, of a mixture of their draws, by the weights of 'bcm compare'.

    \b
    Examples:
      bcm sim ch04-height-weight --at weight=30:70:9
      bcm sim ch04-height --prior
      bcm sim divorce.bcm --do A=-2:2:9
    """
    from bcm.analysis.prediction import predict

    causes = pairs("--do", do)
    if causes and len(set(models)) > 1:
        raise InputError(
            "--do goes with one MODEL", "predicting well says nothing of which model has the causes right."
        )
    model = _one_or_mixed("sim", models, names := split_names(only), scoring, executor, shared)
    _deliver("sim", lambda fit, where: predict.sim(fit, replace(where, do=causes), names), {}, model, **shared)


@command()
@model_argument()
@click.argument("expression")
@click.option("--between", metavar="NAME=A,B", help="EXPRESSION at A, minus EXPRESSION at B.")
@_prediction_options
def contrast(expression: str, between: str | None, **shared: Any) -> None:
    """The interval of any expression of parameters.

    \b
    Examples:
      bcm contrast ch08-rugged-index 'alpha[1] - alpha[2]'
      bcm contrast ch08-rugged-slope mu --between cont_idx=1,2 --at rugged_std=0:1:11
      bcm contrast ch08-rugged-draft 'abs(beta) > 0.6' --prior
    """
    from bcm.analysis.prediction import predict

    sides = pairs("--between", filter(None, [between]))
    _deliver(
        "contrast", lambda fit, where: predict.contrast(fit, expression, replace(where, between=sides)), sides, **shared
    )


COMMANDS = (link, sim, contrast)
