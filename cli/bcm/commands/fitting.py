"""`fit` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say, warn

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.workflow.project import Project

_FILE = click.Path(path_type=Path, dir_okay=False)


@opt.command()
@opt.model(many=True)
@opt.priors
@opt.fitting
@opt.output
@opt.summary
def fit(project: "Project", delivery: Delivery, interval: "Interval") -> None:
    """Fit models, save them, and print their precis.

    A saved fit is reused when its spec, data, settings and versions all match.

    \b
    Examples:
      bcm fit ch08-rugged-slope
      bcm fit ch08-rugged-restricted ch08-rugged-index
      bcm fit height.bcm --data adults.csv --method sample --name adults
      bcm fit model.stan --data data.json
      bcm fit 'height ~ weight + (1 | village)' --data adults.csv --family student
    """
    from bcm.analysis.result import stacked
    from bcm.workflow.tasks import fitting

    batch, several = fitting.fit(project), len(project.names) > 1
    tables, status = batch.tables(interval), max((error.exit_status for error in batch.failures), default=0)
    for error in batch.failures:
        say(str(error), "error")
    for each in batch.fits if interval != type(interval)() and not delivery.output else ():
        project.write_table(tables[each.name], None, "precis", each.folder)
    if tables:
        whole = stacked(tables) if several else tables[batch.fits[0].name]
        project.write_table(whole, delivery.output, "", None)
        for name, part in tables.items() if several and delivery.format == "table" else [("", whole)]:
            click.echo(name and f"\n{name}\n", nl=False)
            delivery.print(part)
        warn(whole, status)
    if status:
        raise click.exceptions.Exit(status)


@opt.command()
@opt.model()
@click.option("--format", "kind", type=click.Choice(["csv", "netcdf"]), help="Default: by the suffix of -o, or csv.")
@opt.one("-o --output", "FILE", "Default: draws.csv or draws.nc in the fit's folder.", type=_FILE)
@opt.prior
@opt.fitting
def export(kind: str | None, output: Path | None, project: "Project") -> None:
    """Write the draws as CSV, or as netCDF for ArviZ.

    \b
    Examples:
      bcm export ch08-rugged-slope
      bcm export ch08-rugged-slope -o rugged.nc
    """
    from bcm.workflow.tasks import summarising

    if kind == "netcdf" or (kind is None and output is not None and output.suffix == ".nc"):
        write, verdict = summarising.export_to_netcdf(project)
        click.echo(project.write_file(write, output, "draws", ".nc"))
    else:
        verdict = summarising.export(project)
        click.echo(project.write_file(verdict, output, "draws", ".csv"))
    warn(verdict)
