"""`check`, `stan`, `list` and `new`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say

if TYPE_CHECKING:
    from bcm.workflow.project import Project


@opt.command()
@opt.model()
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
@click.option("--from", "example", metavar="MODEL", help="Start from this model of the catalogue.")
@opt.one("--data", "FILE", "Write a regression for this table, with priors on its scale.", type=click.Path())
@opt.one("--outcome", "COLUMN", "Of that regression. Default: the first column of numbers.")
def new(name: str, example: str | None, data: str | None, outcome: str | None) -> None:
    """Start a spec, NAME.bcm.

    \b
    Examples:
      bcm new birds
      bcm new height --data people.csv --outcome height
      bcm new mine --from ch08-rugged-slope
    """
    from bcm.workflow.tasks import starter

    click.echo(starter.new(name, example, data, outcome))
