"""`link`, `sim` and `contrast`."""

from typing import TYPE_CHECKING, Any

import click

from bcm.commands.delivery import Delivery
from bcm.commands.options import (
    BETWEEN,
    Command,
    command,
    executor_options,
    fit_options,
    interval_options,
    model_argument,
    output_options,
    prior_option,
    row_options,
    scoring_options,
    split_names,
)

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.workflow.project import Project

_only_option = click.option("--only", metavar="NAMES", multiple=True, help="Only these quantities.")


def _prediction_options(function: Command) -> Command:
    per_draw_option = click.option("--per-draw", is_flag=True, help="Every draw, and not their summary.")
    return prior_option(per_draw_option(output_options(interval_options(fit_options(function)))))


def _predict(
    kind: Any, project: "Project", rows: dict[str, Any], interval: "Interval", delivery: Delivery, **asked: Any
) -> None:
    from bcm.workflow.tasks.predicting import Question, predict

    scoring, executor, only = asked.pop("scoring", {}), asked.pop("executor", None), split_names(asked.pop("only", ()))
    result = predict(project, Question(kind, only, **asked), rows, interval, scoring, executor)
    delivery(project, {kind + "-draws" * asked["per_draw"]: result})


@command()
@model_argument(many=True)
@_only_option
@click.option("--expected", is_flag=True, help="Each outcome's mean, or each category's probability, instead.")
@row_options()
@scoring_options()
@executor_options
@_prediction_options
def link(**options: Any) -> None:
    """Intervals of the linear models.

    With several MODELs, of a mixture of their draws, by the weights of 'bcm compare'.

    \b
    Examples:
      bcm link ch08-rugged-slope --at rugged_std=0:1:51 --at cont_idx=1,2
      bcm link ch04-height-weight --newdata people.csv
      bcm link vote.bcm --expected --newdata census.csv --average --weight-by people --by state
      bcm link ch08-rugged-draft --prior --at rugged_std=0,1 --per-draw
    """
    _predict("link", **options)


@command()
@model_argument(many=True)
@_only_option
@row_options()
@scoring_options()
@executor_options
@_prediction_options
def sim(**options: Any) -> None:
    """Intervals of simulated outcomes.

    With several MODELs, of a mixture of their draws, by the weights of 'bcm compare'.

    \b
    Examples:
      bcm sim ch04-height-weight --at weight=30:70:9
      bcm sim ch04-height --prior
      bcm sim divorce.bcm --do A=-2:2:9
    """
    _predict("sim", **options)


@command()
@model_argument()
@click.argument("expression")
@row_options(BETWEEN)
@_prediction_options
def contrast(**options: Any) -> None:
    """The interval of any expression of parameters.

    \b
    Examples:
      bcm contrast ch08-rugged-index 'alpha[1] - alpha[2]'
      bcm contrast ch08-rugged-slope mu --between cont_idx=1,2 --at rugged_std=0:1:11
      bcm contrast divorce.bcm mu --do A=1,0 --average
      bcm contrast ch08-rugged-draft 'abs(beta) > 0.6' --prior
    """
    _predict("contrast", **options)


COMMANDS = (link, sim, contrast)
