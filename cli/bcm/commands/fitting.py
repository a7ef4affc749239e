"""`fit` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bcm.commands.options import (
    command,
    fit_options,
    interval_options,
    model_argument,
    output_options,
    prior_option,
)
from bcm.errors import BcmError, InputError

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.commands.session import Delivery, Session


@command()
@model_argument(many=True)
@fit_options
@output_options
@interval_options
def fit(models: list[str], session: "Session", delivery: "Delivery", interval: "Interval") -> None:
    """Fit models, save them, and print their precis.

    A saved fit is reused when its spec, data, settings and versions all match.

    \b
    Examples:
      bcm fit ch08-rugged-slope
      bcm fit ch08-rugged-restricted ch08-rugged-index
      bcm fit height.bcm --data adults.csv --method sample --name adults
    """
    from bcm.analysis.result import stacked
    from bcm.analysis.summaries.precis import precis
    from bcm.commands.session import Subject, say, warn
    from bcm.workflow.tasks.several import fit_each

    session.require_one_if_named(models)
    models = list(dict.fromkeys(models))
    folders = [session.workspace.folder_for(model, session.name) for model in models]
    if shared := next((folder for folder in folders if folders.count(folder) > 1), None):
        raise InputError(f"two of these would be saved as {shared}", "fit them one at a time, with --name.")
    results, failures = {}, []
    for saved in fit_each(session.workspace, models, session.options, session.name):
        if isinstance(saved, BcmError):
            say(str(saved), "error")
            failures.append(saved.exit_status)
            continue
        result = results[saved.name] = precis(session.noting(saved).fit, interval)
        if interval != type(interval)() and not delivery.output:
            delivery.write(result, session, Subject(saved.fit, saved.folder), "precis")
    if results:
        whole = stacked(results) if models[1:] else result
        delivery.write(whole, session)
        for name, part in results.items() if models[1:] and delivery.format == "table" else [("", whole)]:
            click.echo(name and f"\n{name}\n", nl=False)
            delivery.print(part)
        warn(whole, max(failures, default=0))
    if failures:
        raise click.exceptions.Exit(max(failures))


@command()
@model_argument()
@click.option("--format", "kind", type=click.Choice(["csv", "netcdf"]), help="Default: by the suffix of -o, or csv.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Default: draws.csv or draws.nc in the fit's folder.",
)
@prior_option
@fit_options
def export(model: str, kind: str | None, output: Path | None, prior: bool, session: "Session") -> None:
    """Write the draws as CSV, or as netCDF for ArviZ.

    \b
    Examples:
      bcm export ch08-rugged-slope
      bcm export ch08-rugged-slope -o rugged.nc
    """
    from bcm.analysis.summaries.precis import draws_table
    from bcm.commands.session import warn
    from bcm.workflow.store.staging import table_content

    def write_netcdf(path: Path) -> None:
        from bcm.output.netcdf import to_arviz

        to_arviz(subject.fit, log_likelihood=not prior).to_netcdf(path, engine="h5netcdf")

    subject = session.subject(model, prior)
    is_netcdf = kind == "netcdf" or (kind is None and output is not None and output.suffix == ".nc")
    table = None if is_netcdf else draws_table(subject.fit)
    content = write_netcdf if table is None else table_content(table, ".csv")
    click.echo(session.write_one(content, output, subject.stem("draws") + (".nc" if is_netcdf else ".csv"), subject))
    warn(subject.fit if table is None else table)


COMMANDS = (fit, export)
