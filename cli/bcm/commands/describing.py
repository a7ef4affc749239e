"""`describe`."""

from pathlib import Path
from typing import Any

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say
from bcm.errors import InputError


@opt.command()
@click.argument("data", type=opt.TABLE)
@opt.names("--columns", "NAMES", "Only these: height,weight")
@opt.flag("--missing", "The patterns of missing cells instead, with a picture.")
@opt.flag("--mcar", "Little's test of whether they are missing completely at random.")
@opt.one("--picture", "FILE", "Of --missing: .png, .svg or .pdf.", type=opt.PATH)
@opt.one("--out", "DIR", "Where tables go.", type=opt.PATH, default="results")
@opt.output
@opt.summary
@opt.bundled("reading", "Reading", opt.given, *opt.READING)
def describe(picture: Path | None, out: Path, delivery: Delivery, **options: Any) -> None:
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

    if picture and not options["missing"]:
        raise InputError("--picture goes with --missing")
    if options["missing"] and options["mcar"] and (delivery.output or delivery.format in ("csv", "json")):
        raise InputError("--missing and --mcar are two tables, and this output holds one", "ask for each in turn.")
    project, found = Project(out, say), describing.describe(**options)
    project.read.extend(found.read)
    if found.missingness:
        from bcm.output.plots.missing import missing_picture
        from bcm.output.plots.style import image_format, rendered

        content = rendered(missing_picture(found.missingness), image_format(picture) if picture else "png")
        with project.if_writable(picture):
            say(f"wrote {project.write_file(content, picture, 'describe-missing', '.png')}", "status")
    delivery(project, found.tables)
