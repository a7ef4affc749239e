"""`calibrate`, `sensitivity` and `sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.choices import CRITERIA, DEFAULT_RUNS
from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say, warn
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.workflow.parallel.executor import Executor
    from bcm.workflow.project import Project


@opt.command()
@opt.model()
@opt.one("--runs", "N", f"Data sets to simulate. Default: {DEFAULT_RUNS}.", type=int, default=DEFAULT_RUNS)
@opt.one("--plot", "FILE", "A .png, .svg or .pdf. Default: calibrate.png beside the fit.", type=opt.PATH)
@opt.flag("--no-plot", "Draw none.")
@opt.output
@opt.executor
@opt.fitting
def calibrate(
    runs: int, plot: Path | None, no_plot: bool, project: "Project", delivery: Delivery, executor: "Executor"
) -> None:
    """Check that fits recover parameters drawn from the prior.

    Each run draws parameters from the prior, simulates outcomes at the model's own rows, and fits them.
    The exit status is 3 if some parameter fails.

    \b
    Examples:
      bcm calibrate ch08-rugged-slope --runs 200
      bcm calibrate ch08-rugged-slope --method sample --workers 4
    """
    from bcm.workflow.tasks import calibrating

    if plot and no_plot:
        raise InputError("--plot and --no-plot do not go together")
    if not no_plot:
        from bcm.output.plots.calibration import calibration_plot
        from bcm.output.plots.style import image_format, rendered

        kind_of_file = image_format(plot) if plot else "png"
    calibration = calibrating.calibrate(project, executor, runs)
    project.write_table(calibration.table, delivery.output, "calibrate", project.home)
    if not no_plot:
        content = rendered(calibration_plot(calibration), kind_of_file)
        with project.if_writable(plot):
            say(f"the ranks are drawn in {project.write_file(content, plot, 'calibrate', '.png')}", "status")
    delivery.print(calibration.table)
    warn(calibration.table)


@opt.command()
@opt.model()
@opt.pars
@opt.output
@opt.fitting
def sensitivity(pars: list[str], project: "Project", delivery: Delivery) -> None:
    """Find the parameters that lean on their prior, or conflict with it.

    \b
    Examples:
      bcm sensitivity ch04-height-strong-prior
    """
    from bcm.workflow.tasks import sensitivity as scaling

    delivery(project, {"sensitivity": scaling.sensitivity(project, pars)})


@opt.command()
@opt.model()
@opt.one("--criterion", CRITERIA, "Default: psis.", default="psis")
@opt.one("--outcome", "NAME", "The one to score, or a list. Default: the last ones.")
@opt.output
@opt.executor
@opt.fitting
def sweep(project: "Project", delivery: Delivery, **options: Any) -> None:
    """Score a model under every combination of some constants.

    Here each --set takes a list of values. The fits are not saved.

    \b
    Examples:
      bcm sweep ch04-cherry-spline --set knots=3,10,30 --set sd_w=10,50,100
    """
    from bcm.workflow.tasks import sweeping

    values = {name: opt.split_values(name, text) for name, text in project.options.constants.items()}
    delivery(project, {"sweep": sweeping.sweep(project, values, **options)}, beside_fits=True)
