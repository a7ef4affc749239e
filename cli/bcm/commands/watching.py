"""`watch`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say, warn
from bcm.errors import FAILURES, as_failure

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.workflow.project import Project


@opt.command()
@opt.model()
@opt.one("--label", "COLUMN", "Name the most influential rows by this column.")
@opt.one("-o --output", "FILE", "The report: a .md or .html file, or the stem of both.", type=opt.PATH)
@opt.bundled("rows", "Predictions", opt.given, *opt.POOLED)
@opt.summary
@opt.fitting
def watch(project: "Project", interval: "Interval", output: Path | None, **options: Any) -> None:
    """Refit and renew the report each time the spec or its data is saved.

    A mistake is shown, and the watch goes on. Ctrl-C stops it.

    \b
    Examples:
      bcm watch height.bcm
      bcm watch height.bcm --method laplace -o height.html
    """
    from bcm.workflow.tasks import fitting, reporting, watching

    for current in watching.after_each_save(project):
        try:
            batch = fitting.fit(current)
            for error in batch.failures:
                raise error
            for table in batch.tables(interval).values():
                Delivery("table", None).print(table)
            paths, verdict = reporting.report(current, output, interval=interval, **options)
            click.echo("\n".join(map(str, paths)))
            with suppress(click.exceptions.Exit):
                warn(verdict)
        except BrokenPipeError:
            raise
        except FAILURES as error:
            say(str(as_failure(error)), "error")
