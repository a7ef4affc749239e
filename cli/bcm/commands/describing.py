"""`describe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.commands.options import READING, bundled, command, given, interval_options, output_options, split_names
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.commands.session import Delivery


@command()
@click.argument("data", type=click.Path(allow_dash=True))
@click.option("--columns", metavar="NAMES", multiple=True, help="Only these: height,weight")
@click.option("--missing", is_flag=True, help="The patterns of missing cells instead, with a picture.")
@click.option("--mcar", is_flag=True, help="Little's test of whether they are missing completely at random.")
@click.option("--picture", type=click.Path(path_type=Path), metavar="FILE", help="Of --missing: .png, .svg or .pdf.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", default="results", help="Where tables go.")
@output_options
@interval_options
@bundled("reading", "Reading", given, *READING)
def describe(
    data: str,
    columns: list[str],
    missing: bool,
    mcar: bool,
    picture: Path | None,
    out: Path,
    delivery: "Delivery",
    interval: "Interval",
    reading: dict[str, Any],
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
    from bcm.analysis.summaries import describe as describing
    from bcm.analysis.summaries.describe_mcar import mcar_test
    from bcm.commands.session import Session, if_writable, say
    from bcm.workflow.inputs import Options
    from bcm.workflow.tasks.describing import table_to_describe

    if picture and not missing:
        raise InputError("--picture goes with --missing")
    if missing and mcar and (delivery.output or delivery.format in ("csv", "json")):
        raise InputError("--missing and --mcar are two tables, and this output holds one", "ask for each in turn.")
    session = Session(out, None, Options())
    table, places = table_to_describe(data, reading, split_names(columns))
    session.workspace.read.extend(places)
    if missing:
        from bcm.output.plots.missing import missing_picture
        from bcm.output.plots.style import image_format, rendered

        found = describing.missingness(table)
        content = rendered(missing_picture(found), image_format(picture) if picture else "png")
        with if_writable(picture):
            say(f"wrote {session.write_one(content, picture, 'describe-missing.png')}", "status")
        delivery(found.result(), session, None, "describe-missing")
    if mcar:
        delivery(mcar_test(table), session, None, "describe-mcar")
    if not (missing or mcar):
        delivery(describing.describe(table, interval), session, None, "describe")


COMMANDS = (describe,)
