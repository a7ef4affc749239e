"""`precis` and `compare`."""

from typing import TYPE_CHECKING

import click

from bcm.choices import CRITERIA
from bcm.commands.options import (
    command,
    fit_options,
    interval_options,
    model_argument,
    output_options,
    prior_option,
    split_names,
)
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.analysis.intervals import Interval
    from bcm.commands.session import Delivery, Session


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
    from bcm.analysis import precis as summaries

    if vcov and corr and delivery.output:
        raise InputError("-o names one file, so it goes with --vcov or with --corr")
    subject, names = session.subject(model, prior), split_names(pars)
    if vcov and corr:
        matrix = summaries.covariances(subject.fit, names)
        delivery.write(matrix, session, subject, "vcov")
        delivery.print(matrix)
    if vcov or corr:
        delivery(summaries.covariances(subject.fit, names, corr), session, subject, "corr" if corr else "vcov")
    else:
        delivery(summaries.precis(subject.fit, interval, names), session, subject, "precis")


@command()
@model_argument(many=True, required=False)
@click.option("--criterion", type=click.Choice(CRITERIA), default="psis", help="Default: psis.")
@click.option("--outcome", metavar="NAME", help="The one to score, where there are several.")
@click.option("--pointwise", is_flag=True, help="Each row's score, Pareto k and WAIC penalty.")
@click.option("--label", metavar="COLUMN", multiple=True, help="Shown beside each row of --pointwise.")
@output_options
@fit_options
def compare(
    models: list[str],
    criterion: str,
    outcome: str | None,
    pointwise: bool,
    label: list[str],
    session: "Session",
    delivery: "Delivery",
) -> None:
    """Compare how well models predict new rows.

    With no MODEL, all saved fits are compared, in groups that score the same observations.

    \b
    Examples:
      bcm compare
      bcm compare ch08-rugged-slope ch08-rugged-index --criterion waic
      bcm compare ch08-rugged-slope --pointwise --label country
    """
    from bcm.analysis import compare as comparing
    from bcm.workflow.comparing import cached_scorer, scorable
    from bcm.workflow.labels import label_columns

    if label and not pointwise:
        raise InputError("--label goes with --pointwise")
    root = session.workspace.root
    if models:
        fits = session.open_all(models)
        entries = [comparing.entry(saved.name, saved.fit, outcome) for saved in fits]
        comparing.require_same_observations(entries)
    else:
        fits, entries = scorable(session.workspace, session.open, outcome)
    scorer = cached_scorer(fits)
    if pointwise:
        comparing.require_same_observations(entries)
        labels = label_columns(fits[0].fit, fits[0].origin, split_names(label))
        delivery(comparing.pointwise(entries, criterion, labels, scorer), session, root, "compare-pointwise")
    else:
        delivery(comparing.compare(comparing.grouped(entries), criterion, scorer), session, root, "compare")


COMMANDS = (precis, compare)
