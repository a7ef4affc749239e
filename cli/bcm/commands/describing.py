"""`describe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.commands.delivery import Delivery, say
from bcm.commands.options import (
    PATH,
    READING,
    TABLE,
    bundled,
    command,
    given,
    interval_options,
    output_options,
    split_names,
)
from bcm.errors import InputError

if TYPE_CHECKING:
    pass


@command()
@click.argument("data", type=TABLE)
@click.option("--columns", metavar="NAMES", multiple=True, help="Only these: height,weight")
@click.option("--missing", is_flag=True, help="The patterns of missing cells instead, with a picture.")
@click.option("--mcar", is_flag=True, help="Little's test of whether they are missing completely at random.")
@click.option("--picture", type=PATH, metavar="FILE", help="Of --missing: .png, .svg or .pdf.")
@click.option("--out", type=PATH, metavar="DIR", default="results", help="Where tables go.")
@output_options
@interval_options
@bundled("reading", "Reading", given, *READING)
def describe(
    columns: list[str], missing: bool, mcar: bool, picture: Path | None, out: Path, delivery: Delivery, **options: Any
) -> None:
    """Summarise a table's columns, or its missing cells.

    DATA is a file, a name from 'bcm list --data', or - for standard input. A spec or a name from 'bcm list' stands
    for the rows that its filters keep, with its derived columns.

    \b
    Examples:
      bcm describe people.csv
      bcm describe ch04-height
      bcm describe penguins --missing --mcar
    """
    from bcm.workflow.project import Project
    from bcm.workflow.tasks import describing

    if picture and not missing:
        raise InputError("--picture goes with --missing")
    if missing and mcar and (delivery.output or delivery.format in ("csv", "json")):
        raise InputError("--missing and --mcar are two tables, and this output holds one", "ask for each in turn.")
    project, found = (
        Project(out, say),
        describing.describe(columns=split_names(columns), missing=missing, mcar=mcar, **options),
    )
    project.workspace.read.extend(found.read)
    if found.missingness:
        from bcm.output.plots.missing import missing_picture
        from bcm.output.plots.style import image_format, rendered

        content = rendered(missing_picture(found.missingness), image_format(picture) if picture else "png")
        with project.if_writable(picture):
            say(f"wrote {project.write_file(content, picture, 'describe-missing', '.png')}", "status")
    delivery(project, found.tables)


COMMANDS = (describe,)
