"""`plot` and `report`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.choices import CRITERIA
from bcm.commands.options import (
    command,
    fit_options,
    interval_options,
    model_argument,
    pairs,
    prior_option,
    split_names,
    where_options,
)
from bcm.output.plots import KINDS

if TYPE_CHECKING:
    from bcm.analysis.summaries.intervals import Interval
    from bcm.commands.session import Session

_FILE = click.Path(path_type=Path)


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
@click.option("--pars", metavar="NAMES", multiple=True, help="Only these parameters: alpha,beta[2]")
@click.option("--only", metavar="NAMES", multiple=True, help="Only these outcomes or linear models.")
@click.option("-e", "--expression", metavar="TEXT", help="What a contrast shows.")
@click.option("--between", metavar="NAME=A,B", help="The expression at A, minus the expression at B.")
@click.option("--null", metavar="TEXT", help="The hypothesis of a Bayes factor: delta=0")
@click.option("--restrict", metavar="TEXT", help="The same for a region: delta<0")
@click.option("--criterion", type=click.Choice(CRITERIA), help="Of a comparison. Default: psis.")
@click.option("--outcome", metavar="NAME", help="The one to score, where there are several.")
@click.option("--title", metavar="TEXT", help="Default: the spec's first comment.")
@click.option("-o", "--output", type=_FILE, metavar="FILE", help="Write this .png, .svg or .pdf file instead.")
@prior_option
@where_options
@interval_options
@fit_options
def plot(
    models: list[str],
    pars: list[str],
    only: list[str],
    between: str | None,
    output: Path | None,
    session: "Session",
    **options: Any,
) -> None:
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
    from bcm.commands.session import Subject, say, warn
    from bcm.output.plots.request import Request
    from bcm.output.plots.style import image_format, rendered
    from bcm.workflow.tasks.comparing import cached_scorer
    from bcm.workflow.tasks.drawing import draw

    sides = pairs("--between", filter(None, [between]))
    request = Request(
        pars=split_names(pars), only=split_names(only), between=next(iter(sides.items()), None), **options
    )
    if request.known_kind:
        request.require_suits(request.known_kind, len(models))
    kind_of_file = image_format(output) if output else "png"
    if request.prior:
        session.require_one_if_named(models)
        rows = request.where if request.where.newdata else replace(request.where, at={**request.where.at, **sides})
        subjects = {model: session.subject(model, True, rows) for model in models}
        drawn = draw({model: subject.fit for model, subject in subjects.items()}, None, request, say)
    else:
        fits = session.open_all(models)
        subjects = {saved.name: Subject(saved.fit, saved.folder) for saved in fits}
        drawn = draw({saved.name: saved.fit for saved in fits}, fits[0].origin, request, say, cached_scorer(fits))
    first, *others = subjects.values()
    name = first.stem(f"plot-{drawn.kind}") + ".png"
    click.echo(session.write_one(rendered(drawn.figure, kind_of_file), output, name, None if others else first))
    warn(drawn.verdict)


@command()
@model_argument(many=True)
@click.option("--label", metavar="COLUMN", help="Name the most influential rows by this column.")
@click.option("-o", "--output", type=_FILE, metavar="FILE", help="A .md or .html file, or the stem of both.")
@interval_options
@fit_options
def report(models: list[str], label: str | None, output: Path | None, session: "Session", interval: "Interval") -> None:
    """Write up models, as report.md and a self-contained report.html.

    Several models go into one report, which begins with their comparison.

    \b
    Examples:
      bcm report ch04-height-weight
      bcm report ch08-rugged-slope ch08-rugged-index --label country -o rugged.html
    """
    from bcm.commands.session import Subject, warn
    from bcm.workflow.fitting import Made
    from bcm.workflow.tasks.comparing import cached_scorer
    from bcm.workflow.tasks.reporting import report_on, report_paths, write_report

    paths = report_paths(output) if output else None
    fits = session.open_all(models)
    made = report_on(
        {saved.name: Made(saved.fit, saved.origin) for saved in fits}, interval, label, cached_scorer(fits)
    )
    if paths:
        write_report(made, paths, session.workspace.guard)
    else:
        names, home = [Path("report.md"), Path("report.html")], Subject(fits[0].fit, fits[0].folder)
        files = {path.name: content for path, content in made.files(names).items()}
        places = session.write(files, None if fits[1:] else home)
        paths = [places[name.name] for name in names]
    click.echo("\n".join(map(str, paths)))
    warn(made.verdict)


COMMANDS = (plot, report)
