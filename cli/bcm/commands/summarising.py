"""`precis` and `compare`."""

from typing import TYPE_CHECKING, Any

import click

from bcm.commands.options import (
    command,
    fit_options,
    interval_options,
    model_argument,
    output_options,
    prior_option,
    split_names,
)
from bcm.commands.scoring import scoring_options
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.commands.session import Delivery, Session
    from bcm.workflow.parallel.executor import Executor


@command()
@model_argument()
@click.option("--pars", metavar="NAMES", multiple=True, help="Only these: alpha,beta[2]")
@click.option("--vcov", is_flag=True, help="The variances and covariances instead.")
@click.option("--corr", is_flag=True, help="The correlations instead.")
@prior_option
@output_options
@interval_options
@fit_options
def precis(
    model: str,
    pars: list[str],
    vcov: bool,
    corr: bool,
    prior: bool,
    session: "Session",
    delivery: "Delivery",
    interval: "Interval",
) -> None:
    """Summarise a model's parameters.

    \b
    Examples:
      bcm precis ch08-rugged-slope --pars alpha,beta
      bcm precis ch04-height --prob 0.95 --interval hdi
      bcm precis ch04-height-weight --corr
    """
    from bcm.analysis.summaries import precis as summaries
    from bcm.commands.session import warn

    if vcov and corr and delivery.output:
        raise InputError("-o names one file, so it goes with --vcov or with --corr")
    subject, names = session.subject(model, prior), split_names(pars)
    tables = {"vcov": vcov, "corr": corr}
    results = {stem: summaries.covariances(subject.fit, names, stem == "corr") for stem in tables if tables[stem]}
    results = results or {"precis": summaries.precis(subject.fit, interval, names)}
    for stem, result in results.items():
        delivery.write(result, session, subject, stem)
        delivery.print(result)
    warn(max(results.values(), key=lambda result: len(result.doubts)))


@command()
@model_argument(many=True, required=False)
@click.option("--pointwise", is_flag=True, help="Each row's score, Pareto k and WAIC penalty.")
@click.option("--label", metavar="COLUMN", multiple=True, help="Shown beside each row of --pointwise.")
@scoring_options
@output_options
@fit_options
def compare(
    models: list[str],
    pointwise: bool,
    label: list[str],
    scoring: dict[str, Any],
    executor: "Executor",
    session: "Session",
    delivery: "Delivery",
) -> None:
    """Compare how well models predict new rows.

    With no MODEL, all saved fits are compared, in groups that score the same observations.

    \b
    Examples:
      bcm compare
      bcm compare ch08-rugged-slope ch08-rugged-index --criterion waic
      bcm compare ch08-rugged-slope ch08-rugged-index --criterion kfold --folds 20
      bcm compare ch08-rugged-slope --pointwise --label country
    """
    from bcm.analysis.scoring.compare import require_same_observations
    from bcm.workflow.comparison import Scoring
    from bcm.workflow.tasks.comparing import saved_comparison, scorable

    if label and not pointwise:
        raise InputError("--label goes with --pointwise")
    if pointwise and "weights" in scoring:
        raise InputError("--pointwise shows no weights, so it does not go with --weights")
    how = Scoring(**scoring)
    if models:
        fits = session.open_all(models)
        entries = [how.entry(saved.name, saved.fit) for saved in fits]
    else:
        fits, entries = scorable(session.workspace, session.open, how.entry)
    if models or pointwise:
        require_same_observations(entries)
    comparison = saved_comparison(fits, entries, how, executor)
    if pointwise:
        delivery(comparison.pointwise(split_names(label)), session, None, "compare-pointwise")
    else:
        delivery(comparison.table(), session, None, "compare")


COMMANDS = (precis, compare)
