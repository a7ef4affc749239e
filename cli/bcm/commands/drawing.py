"""`plot` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.choices import CRITERIA
from bcm.commands import options as opt
from bcm.commands.delivery import warn
from bcm.output.plots import KINDS

if TYPE_CHECKING:
    from bcm.workflow.project import Project


@opt.command()
@opt.model(many=True)
@opt.one("--kind", "KIND", "Default: the most useful for the model.", type=click.Choice(KINDS))
@opt.one("--x", "NAME", "The predictor along the axis. Default: a panel for each.")
@opt.one("--y", "NAME", "A map's second coordinate.")
@opt.one("--color", "NAME", "A predictor whose values each get a colour.")
@opt.one("--facet", "NAME", "A predictor whose values each get a panel.")
@opt.one("--lines", "N", "Single draws, in place of ribbons. Default: 50 with --prior.", type=int)
@opt.one("--label", "COLUMN", "Name the most outlying rows, or a forest's studies, by this column.")
@opt.flag("--model-units", "Keep the spec's rescaled units on the axes.")
@opt.pars
@opt.names("--only", "NAMES", "Only these outcomes or linear models.")
@opt.one("-e --expression", "TEXT", "What a contrast shows.")
@opt.one("--null", "TEXT", "The hypothesis of a Bayes factor: delta=0")
@opt.one("--restrict", "TEXT", "The same for a region: delta<0")
@opt.one("--criterion", CRITERIA, "Of a comparison. Default: psis.")
@opt.one("--outcome", "NAME", "The one to score, or a list. Default: the last ones.")
@opt.one("-o --output", "FILE", "Write this .png, .svg or .pdf file instead.", type=opt.PATH)
@opt.framing
@opt.prior
@opt.rows(opt.BETWEEN, opt.AHEAD)
@opt.interval
@opt.fitting
def plot(output: Path | None, project: "Project", **options: Any) -> None:
    """Draw a model, and print the path of the picture.

    \b
    Kinds:
      sim       mean and prediction over the data    precis    each parameter's interval
      link      the linear models                    trace     chains and their ranks
      contrast  an expression, or a difference       pairs     joint draws
      map       a prediction over two coordinates    check     simulated against real data
      basis     a spline's parts and their weights   compare   scores of several models
      bf        prior and posterior at a null        pareto    the influential rows
      survival  curves over Kaplan-Meier's           hazard    their hazards, over observed rates
      forest    the studies of a meta-analysis       rootogram, calibration, pit: one panel of check
      series    outcomes along time, and with --ahead their forecast
      averages  the expected outcome within each value of --by, as in post-stratification

    \b
    Examples:
      bcm plot ch04-height-weight
      bcm plot ch08-tulips-interaction --x water --facet shade --lines 20
      bcm plot ch08-rugged-draft --prior
      bcm plot ch08-rugged-slope -e mu --between cont_africa=1,0 -o difference.pdf
      bcm plot ch08-rugged-slope --kind pareto --label country
    """
    from bcm.output.plots.style import image_format, rendered
    from bcm.workflow.tasks import drawing

    kind_of_file = image_format(output) if output else "png"
    drawn = drawing.plot(project, **options)
    click.echo(project.write_file(rendered(drawn.figure, kind_of_file), output, f"plot-{drawn.kind}", ".png"))
    warn(drawn.verdict)


@opt.command()
@opt.model(many=True)
@opt.one("--label", "COLUMN", "Name the most influential rows by this column.")
@opt.one("-o --output", "FILE", "A .md or .html file, or the stem of both.", type=opt.PATH)
@opt.bundled("rows", "Predictions", opt.given, *opt.POOLED)
@opt.summary
@opt.fitting
def report(project: "Project", **options: Any) -> None:
    """Write up models, as report.md and a self-contained report.html.

    Several models go into one report, which begins with their comparison.

    \b
    Examples:
      bcm report ch04-height-weight
      bcm report ch08-rugged-slope ch08-rugged-index --label country -o rugged.html
    """
    from bcm.workflow.tasks import reporting

    paths, verdict = reporting.report(project, **options)
    click.echo("\n".join(map(str, paths)))
    warn(verdict)
