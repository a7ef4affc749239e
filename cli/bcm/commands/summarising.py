"""`precis` and `compare`."""

from typing import TYPE_CHECKING, Any

import click

from bcm.commands.delivery import Delivery
from bcm.commands.options import (
    command,
    executor_options,
    fit_options,
    given,
    interval_options,
    model_argument,
    output_options,
    pars_option,
    prior_option,
    scoring_options,
    split_names,
)
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.workflow.project import Project


@command()
@model_argument()
@pars_option
@click.option("--vcov", is_flag=True, help="The variances and covariances instead.")
@click.option("--corr", is_flag=True, help="The correlations instead.")
@prior_option
@output_options
@interval_options
@fit_options
def precis(
    pars: list[str], vcov: bool, corr: bool, project: "Project", delivery: Delivery, interval: "Interval"
) -> None:
    """Summarise a model's parameters.

    \b
    Examples:
      bcm precis ch08-rugged-slope --pars alpha,beta
      bcm precis ch04-height --prob 0.95 --interval hdi
      bcm precis ch04-height-weight --corr
    """
    from bcm.workflow.tasks import summarising

    if vcov and corr and delivery.output:
        raise InputError("-o names one file, so it goes with --vcov or with --corr")
    kinds = list(given(vcov=vcov, corr=corr)) or ["precis"]
    delivery(project, summarising.precis(project, kinds, split_names(pars), interval))


@command()
@model_argument(many=True, required=False)
@click.option("--pointwise", is_flag=True, help="Each row's score, Pareto k and WAIC penalty.")
@click.option("--label", metavar="COLUMN", multiple=True, help="Shown beside each row of --pointwise.")
@scoring_options("--by --fold-by")
@executor_options
@output_options
@fit_options
def compare(pointwise: bool, label: list[str], project: "Project", delivery: Delivery, **options: Any) -> None:
    """Compare how well models predict new rows.

    With no MODEL, all saved fits are compared, in groups that score the same observations.

    \b
    Examples:
      bcm compare
      bcm compare ch08-rugged-slope ch08-rugged-index --criterion waic
      bcm compare ch08-rugged-slope ch08-rugged-index --criterion kfold --folds 20
      bcm compare ch08-rugged-slope --pointwise --label country
    """
    from bcm.workflow.tasks import comparing

    result = comparing.compare(project, pointwise=pointwise, labels=split_names(label), **options)
    delivery(project, {"compare" + "-pointwise" * pointwise: result}, beside_fits=True)


COMMANDS = (precis, compare)
