"""`check`, `stan`, `list` and `new`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say

if TYPE_CHECKING:
    from bcm.workflow.project import Project


@opt.command()
@opt.model()
@opt.priors
@opt.fitting
def check(project: "Project") -> None:
    """Check a spec against its data, without fitting.

    \b
    Example:
      bcm check height.bcm --data adults.csv
    """
    from bcm.workflow.tasks import checking

    click.echo(checking.check(project), nl=False)


@opt.command()
@opt.model()
@opt.priors
@opt.fitting
def stan(project: "Project") -> None:
    """Print a model's Stan program.

    \b
    Examples:
      bcm stan ch08-rugged-slope
      bcm stan height.bcm --literal > height.stan
    """
    from bcm.workflow.tasks import checking

    click.echo(checking.stan(project), nl=False)


@opt.command("list")
@click.option("--data", "data_sets", is_flag=True, help="The example data sets instead.")
@opt.flag("--diagrams", "The example causal diagrams instead.")
@opt.flag("--fits", "The saved fits instead.")
@opt.one("--out", "DIR", "Where fits are kept.", type=opt.PATH, default="results")
@opt.output
def list_models(data_sets: bool, diagrams: bool, fits: bool, out: Path, delivery: Delivery) -> None:
    """List the catalogue of example models.

    \b
    Examples:
      bcm list
      bcm list --data
      bcm list --fits
    """
    from bcm.workflow.project import Project
    from bcm.workflow.tasks import listings

    examples = listings.data_sets if data_sets else listings.diagrams if diagrams else listings.models
    delivery(Project(out, say), {"": listings.saved_fits(out) if fits else examples()})


@opt.command()
@click.argument("name")
@click.option("--from", "example", metavar="MODEL", help="This model of the catalogue, or the call in this file.")
@opt.one("--formula", "FORMULA", "Write the spec of this formula, for --data.")
@opt.FAMILY
@opt.priors
@opt.one("--data", "FILE", "Its table. Alone, it gets a regression with priors on its scale.", type=click.Path())
@opt.one("--outcome", "COLUMN", "Of that regression. Default: the first column of numbers.")
@opt.bundled("reading", "Reading", opt.given, *opt.READING)
def new(name: str, example: str | None, formula: str | None, outcome: str | None, **typed: Any) -> None:
    """Start a spec, NAME.bcm.

    \b
    Examples:
      bcm new birds
      bcm new height --data people.csv --outcome height
      bcm new mine --from ch08-rugged-slope
      bcm new visits --formula 'visits ~ age + (1 | clinic)' --family poisson --data people.csv
    """
    from bcm.workflow.provenance import Options
    from bcm.workflow.tasks import starter

    own = opt.given(family=typed["family"], prior=list(typed["priors"]))
    options = Options(typed["data"], reading=typed["reading"], formula=own)
    click.echo(starter.new(name, example, formula, outcome, options, say))
