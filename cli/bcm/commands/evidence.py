"""`bf`."""

from typing import TYPE_CHECKING

import click

from bcm.commands.delivery import Delivery
from bcm.commands.options import command, fit_options, model_argument, output_options, pairs

if TYPE_CHECKING:
    from bcm.workflow.project import Project


@command()
@model_argument(many=True)
@click.option("--null", metavar="STATEMENT", multiple=True, help="H0: delta=0, beta[1]=beta[2], tau=0, or an interval.")
@click.option("--restrict", metavar="STATEMENT", multiple=True, help="H1: delta<0, a[1]<a[2]<a[3], -0.1<delta<0.1.")
@click.option("--vary", metavar="NAME=VALUES", multiple=True, help="A row for each value of a constant: width=0.1:2:20")
@output_options
@fit_options
def bf(null: list[str], restrict: list[str], vary: list[str], project: "Project", delivery: Delivery) -> None:
    """Weigh two hypotheses by their Bayes factor.

    With one MODEL, H0 is --null and H1 is --restrict; the one left out is the model as written.
    With two, H1 is the first and H0 the second. bf10 above 1 favours H1.

    \b
    Examples:
      bcm bf ttest-two-sample --null 'delta=0'
      bcm bf ttest-one-sample --null 'delta=0' --restrict 'delta<0'
      bcm bf ttest-two-sample --null 'delta=0' --vary width=0.1:2:20
      bcm bf ch08-rugged-slope ch08-rugged-index
    """
    from bcm.workflow.tasks import evidence

    result = evidence.bf(project, null, restrict, pairs("--vary", vary))
    delivery(project, {"bf-vary" if vary else "bf": result}, beside_fits=len(project.models) > 1)


COMMANDS = (bf,)
