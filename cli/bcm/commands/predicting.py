"""`link`, `sim` and `contrast`."""

from typing import TYPE_CHECKING, Any

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.workflow.project import Project

_only = opt.names("--only", "NAMES", "Only these quantities.")
_per_draw = opt.flag("--per-draw", "Every draw, and not their summary.")


def _shared(function: opt.Command) -> opt.Command:
    return opt.prior(_per_draw(opt.output(opt.summary(opt.fitting(function)))))


def _predict(
    kind: Any, project: "Project", rows: dict[str, Any], interval: "Interval", delivery: Delivery, **asked: Any
) -> None:
    from bcm.workflow.tasks.predicting import Question, predict

    scoring, executor = asked.pop("scoring", {}), asked.pop("executor", None)
    result = predict(project, Question(kind, **asked), rows, interval, scoring, executor)
    delivery(project, {kind + "-draws" * asked["per_draw"]: result})


@opt.command()
@opt.model(many=True)
@_only
@opt.flag("--expected", "Each outcome's mean, or each category's probability, instead.")
@opt.rows()
@opt.scoring()
@opt.executor
@_shared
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


@opt.command()
@opt.model(many=True)
@_only
@opt.rows(opt.AHEAD)
@opt.scoring()
@opt.executor
@_shared
def sim(**options: Any) -> None:
    """Intervals of simulated outcomes.

    With several MODELs, of a mixture of their draws, by the weights of 'bcm compare'.

    \b
    Examples:
      bcm sim ch04-height-weight --at weight=30:70:9
      bcm sim ch04-height --prior
      bcm sim lake-level --ahead 12
      bcm sim divorce.bcm --do A=-2:2:9
    """
    _predict("sim", **options)


@opt.command()
@opt.model()
@click.argument("expression")
@opt.rows(opt.BETWEEN)
@_shared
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
