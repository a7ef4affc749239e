"""`bf`."""

from typing import TYPE_CHECKING

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery

if TYPE_CHECKING:
    from bcm.workflow.project import Project


@opt.command()
@opt.model(many=True)
@opt.one("--null", "STATEMENT", "H0: delta=0, beta[1]=beta[2], tau=0, or an interval.", multiple=True)
@opt.one("--restrict", "STATEMENT", "H1: delta<0, a[1]<a[2]<a[3], -0.1<delta<0.1.", multiple=True)
@opt.pairs("--vary", "NAME=VALUES", "A row for each value of a constant: width=0.1:2:20")
@opt.output
@opt.fitting
def bf(null: list[str], restrict: list[str], vary: dict[str, str], project: "Project", delivery: Delivery) -> None:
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

    result = evidence.bf(project, null, restrict, vary)
    delivery(project, {"bf-vary" if vary else "bf": result}, beside_fits=len(project.models) > 1)
