"""`calibrate`, `sensitivity` and `sweep`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bcm.choices import CRITERIA
from bcm.commands.options import command, fit_options, model_argument, output_options, split_names
from bcm.commands.workers import executor_options

if TYPE_CHECKING:
    from bcm.commands.session import Delivery, Session
    from bcm.workflow.parallel.executor import Executor


@command()
@model_argument()
@click.option("--runs", type=int, metavar="N", default=200, help="The number of simulated data sets. Default: 200.")
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A .png, .svg or .pdf. Default: calibrate.png in the fit's folder.",
)
@click.option("--no-plot", is_flag=True, help="Draw none.")
@output_options
@executor_options
@fit_options
def calibrate(
    model: str,
    runs: int,
    plot: Path | None,
    no_plot: bool,
    session: "Session",
    delivery: "Delivery",
    executor: "Executor",
) -> None:
    """Check that fits recover parameters drawn from the prior.

    Each run draws parameters from the prior, simulates outcomes at the model's own rows, and fits them.
    The exit status is 3 if some parameter fails.

    \b
    Examples:
      bcm calibrate ch08-rugged-slope --runs 200
      bcm calibrate ch08-rugged-slope --method sample --workers 4
    """
    from bcm.commands.session import if_writable, say, warn
    from bcm.errors import InputError
    from bcm.workflow.tasks import calibrating

    if plot and no_plot:
        raise InputError("--plot and --no-plot do not go together")
    if plot:
        from bcm.output.plots.style import image_format

        image_format(plot)
    subject = session.subject(model, prior=False)
    calibration = calibrating.calibrate(subject.fit, executor, runs)
    delivery.write(calibration.table, session, subject, "calibrate")
    if not no_plot:
        from bcm.output.plots.calibration import calibration_plot
        from bcm.output.plots.style import image_format, rendered

        content = rendered(calibration_plot(calibration), image_format(plot) if plot else "png")
        with if_writable(plot):
            say(f"the ranks are drawn in {session.write_one(content, plot, 'calibrate.png', subject)}", "status")
    delivery.print(calibration.table)
    warn(calibration.table)


@command()
@model_argument()
@click.option("--pars", metavar="NAMES", multiple=True, help="Only these: alpha,beta[2]")
@output_options
@fit_options
def sensitivity(model: str, pars: list[str], session: "Session", delivery: "Delivery") -> None:
    """Find the parameters that lean on their prior, or conflict with it.

    \b
    Examples:
      bcm sensitivity ch04-height-strong-prior
    """
    from bcm.commands.session import say
    from bcm.workflow.tasks import sensitivity as scaling

    subject = session.subject(model, prior=False)
    delivery(scaling.sensitivity(subject.fit, split_names(pars), say), session, subject, "sensitivity")


@command()
@model_argument()
@click.option("--criterion", type=click.Choice(CRITERIA), default="psis", help="Default: psis.")
@click.option("--outcome", metavar="NAME", help="The one to score, where there are several.")
@output_options
@executor_options
@fit_options
def sweep(
    model: str, criterion: str, outcome: str | None, session: "Session", delivery: "Delivery", executor: "Executor"
) -> None:
    """Score a model under every combination of some constants.

    Here each --set takes a list of values. The fits are not saved.

    \b
    Examples:
      bcm sweep ch04-cherry-spline --set knots=3,10,30 --set sd_w=10,50,100
    """
    from bcm.workflow.fitting import origin_of, settings_for
    from bcm.workflow.store.folders import open_folder, sweep_basis
    from bcm.workflow.store.layout import holds_fit
    from bcm.workflow.store.workspace import current_inputs
    from bcm.workflow.tasks import sweeping

    values = {name: sweeping.split_values(name, text) for name, text in session.options.constants.items()}
    options = replace(session.options, constants={})
    inputs, inherited = session.workspace.inputs(model, options), None
    folder = session.workspace.folder_for(model, session.name)
    if holds_fit(folder) and (earlier := open_folder(folder)).origin.spec.is_same(inputs.place):
        inputs, inherited = current_inputs(earlier, options), earlier.origin.options.settings
    session.noting_spec(inputs, folder)
    settings = settings_for(inputs, inherited)
    session.workspace.say(f"{folder.name}: sweeping with {' '.join(settings.as_options())}", "status")
    result = sweeping.sweep(inputs, settings, values, executor, criterion, outcome)
    session.basis = sweep_basis(inputs.spec.source.text, origin_of(inputs, settings), settings, values)
    delivery(result, session, None, "sweep")


COMMANDS = (calibrate, sensitivity, sweep)
