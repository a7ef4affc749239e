"""`link`, `sim` and `contrast`."""

from collections.abc import Callable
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

if TYPE_CHECKING:
    from bcm.analysis.grid import Where
    from bcm.analysis.intervals import Interval
    from bcm.analysis.predict import Prediction
    from bcm.commands.session import Delivery, Session
    from bcm.inference.fit import Fit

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
    predict: "Callable[[Fit, Where], Prediction]",
    also_at: dict[str, str],
    model: str,
    prior: bool,
    per_draw: bool,
    where: "Where",
    session: "Session",
    delivery: "Delivery",
    interval: "Interval",
) -> None:
    from bcm.analysis.tabulate import draw_table, interval_table

    subject = session.subject(model, prior, where if where.newdata else replace(where, at={**where.at, **also_at}))
    prediction = predict(subject.fit, where)
    result = draw_table(prediction) if per_draw else interval_table(prediction, interval, stem == "contrast")
    delivery(result, session, subject, stem + "-draws" * per_draw)


@command()
@model_argument()
@_only_option
@_prediction_options
def link(only: list[str], **shared: Any) -> None:
    """Intervals of the linear models.

    \b
    Examples:
      bcm link ch08-rugged-slope --at rugged_std=0:1:51 --at cont_idx=1,2
      bcm link ch04-height-weight --newdata people.csv
      bcm link ch08-rugged-draft --prior --at rugged_std=0,1 --per-draw
    """
    from bcm.analysis import predict

    _deliver("link", lambda fit, where: predict.link(fit, where, split_names(only)), {}, **shared)


@command()
@model_argument()
@_only_option
@click.option("--do", metavar="NAME=VALUES", multiple=True, help="Set a cause, and simulate all that depends on it.")
@_prediction_options
def sim(only: list[str], do: list[str], **shared: Any) -> None:
    """Intervals of simulated outcomes.

    \b
    Examples:
      bcm sim ch04-height-weight --at weight=30:70:9
      bcm sim ch04-height --prior
      bcm sim divorce.bcm --do A=-2:2:9
    """
    from bcm.analysis import predict

    causes = pairs("--do", do)
    _deliver("sim", lambda fit, where: predict.sim(fit, where, split_names(only), causes), {}, **shared)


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
    from bcm.analysis import predict

    sides = pairs("--between", filter(None, [between]))
    pair = next(iter(sides.items()), None)
    _deliver("contrast", lambda fit, where: predict.contrast(fit, expression, where, pair), sides, **shared)


COMMANDS = (link, sim, contrast)
