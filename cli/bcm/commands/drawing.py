"""`plot` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.choices import CRITERIA
from bcm.commands.delivery import warn
from bcm.commands.options import (
    BETWEEN,
    PATH,
    POOLED,
    bundled,
    command,
    fit_options,
    given,
    interval_options,
    model_argument,
    pars_option,
    prior_option,
    row_options,
    split_names,
)
from bcm.output.plots import KINDS

if TYPE_CHECKING:
    from bcm.workflow.project import Project


@command()
@model_argument(many=True)
@click.option("--kind", type=click.Choice(KINDS), metavar="KIND", help="Default: the most useful for the model.")
@click.option("--x", metavar="NAME", help="The predictor along the axis. Default: a panel for each.")
@click.option("--y", metavar="NAME", help="A map's second coordinate.")
@click.option("--color", metavar="NAME", help="A predictor whose values each get a colour.")
@click.option("--facet", metavar="NAME", help="A predictor whose values each get a panel.")
@click.option("--lines", type=int, metavar="N", help="Single draws, in place of ribbons. Default: 50 with --prior.")
@click.option("--label", metavar="COLUMN", help="Name the most outlying rows by this column.")
@click.option("--model-units", is_flag=True, help="Keep the spec's rescaled units on the axes.")
@pars_option
@click.option("--only", metavar="NAMES", multiple=True, help="Only these outcomes or linear models.")
@click.option("-e", "--expression", metavar="TEXT", help="What a contrast shows.")
@click.option("--null", metavar="TEXT", help="The hypothesis of a Bayes factor: delta=0")
@click.option("--restrict", metavar="TEXT", help="The same for a region: delta<0")
@click.option("--criterion", type=click.Choice(CRITERIA), help="Of a comparison. Default: psis.")
@click.option("--outcome", metavar="NAME", help="The one to score, where there are several.")
@click.option("--title", metavar="TEXT", help="Default: the spec's first comment.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write this .png, .svg or .pdf file instead.")
@prior_option
@row_options(BETWEEN)
@interval_options
@fit_options
def plot(pars: list[str], only: list[str], output: Path | None, project: "Project", **options: Any) -> None:
    """Draw a model, and print the path of the picture.

    \b
    Kinds:
      sim       mean and prediction over the data    precis    each parameter's interval
      link      the linear models                    trace     chains and their ranks
      contrast  an expression, or a difference       pairs     joint draws
      map       a prediction over two coordinates    check     simulated against real data
      basis     a spline's parts and their weights   compare   scores of several models
      bf        prior and posterior at a null        pareto    the influential rows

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
    drawn = drawing.plot(project, pars=split_names(pars), only=split_names(only), **options)
    click.echo(project.write_file(rendered(drawn.figure, kind_of_file), output, f"plot-{drawn.kind}", ".png"))
    warn(drawn.verdict)


@command()
@model_argument(many=True)
@click.option("--label", metavar="COLUMN", help="Name the most influential rows by this column.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="A .md or .html file, or the stem of both.")
@bundled("rows", "Predictions", given, *POOLED)
@interval_options
@fit_options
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


COMMANDS = (plot, report)
