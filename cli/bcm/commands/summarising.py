"""`precis`, `r2`, `variance` and `compare`."""

from typing import TYPE_CHECKING, Any

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.workflow.project import Project

_only = opt.names("--only", "NAMES", "Only these outcomes.")


@opt.command()
@opt.model()
@opt.pars
@opt.flag("--population", "Without the effects of levels and rows.")
@opt.flag("--vcov", "The variances and covariances instead.")
@opt.flag("--corr", "The correlations instead.")
@opt.prior
@opt.output
@opt.summary
@opt.fitting
def precis(
    pars: list[str],
    population: bool,
    vcov: bool,
    corr: bool,
    project: "Project",
    delivery: Delivery,
    interval: "Interval",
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
    kinds = list(opt.given(vcov=vcov, corr=corr)) or ["precis"]
    delivery(project, summarising.precis(project, kinds, pars, interval, population))


@opt.command()
@opt.model()
@_only
@opt.output
@opt.summary
@opt.fitting
def r2(only: list[str], project: "Project", delivery: Delivery, interval: "Interval") -> None:
    """Bayesian and leave-one-out R².

    \b
    Examples:
      bcm r2 ch04-height-weight --median
    """
    from bcm.workflow.tasks import explaining

    delivery(project, {"r2": explaining.r2(project, only, interval)})


@opt.command()
@opt.model()
@_only
@opt.output
@opt.summary
@opt.fitting
def variance(only: list[str], project: "Project", delivery: Delivery, interval: "Interval") -> None:
    """Each factor's share of the variance, and its ICC.

    \b
    Examples:
      bcm variance 'body_mass_g ~ sex + (1 | species)' --data penguins
    """
    from bcm.workflow.tasks import explaining

    delivery(project, {"variance": explaining.variance(project, only, interval)})


@opt.command()
@opt.model(many=True, required=False)
@opt.flag("--pointwise", "Each row's score, Pareto k and WAIC penalty.")
@opt.names("--label", "COLUMN", "Shown beside each row of --pointwise.")
@opt.scoring("--by --fold-by")
@opt.executor
@opt.output
@opt.fitting
def compare(pointwise: bool, project: "Project", delivery: Delivery, **options: Any) -> None:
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

    result = comparing.compare(project, pointwise=pointwise, **options)
    delivery(project, {"compare" + "-pointwise" * pointwise: result}, beside_fits=True)
