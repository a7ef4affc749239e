"""`simulate` and `power`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.choices import DEFAULT_STUDIES, DEFAULT_THRESHOLD
from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say, warn
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.output.plots.framing import Framing
    from bcm.workflow.project import Project


def _plan(**typed: Any) -> Any:
    from bcm.workflow.tasks.designing import Plan

    return Plan(**typed)


def _planning(sizes: str) -> opt.Decorator:
    return opt.bundled(
        "plan",
        "Study",
        _plan,
        opt.pairs("--true", "NAME=VALUE", "A parameter's true value. The others come from the prior."),
        opt.flag("--from-fit", "Take the others from the model's fit instead, with new effects for its groups."),
        opt.one("--rows", sizes, "Default: those of the spec's data."),
        opt.pairs("--levels", f"COLUMN={sizes}", "So many whole groups."),
        opt.names("--columns", "NAMES", "In a spec without data, the names that are columns."),
    )


@opt.command()
@opt.model()
@_planning("N")
@opt.output
@opt.fitting
def simulate(project: "Project", plan: Any, delivery: Delivery) -> None:
    """Make a table of data from the model.

    Predictors come from their own lines, or else from the rows of the spec's data. The true parameters are written
    beside the table, as simulate-truth.csv.

    \b
    Examples:
      bcm simulate ch04-height-weight --true beta=0.5 --rows 200 -o people.csv
      bcm simulate sleep.bcm --from-fit --levels Subject=40
    """
    from bcm.workflow.tasks import designing

    tables = designing.simulate(project, plan)
    project.write_table(tables.pop("simulate-truth"), None, "simulate-truth", project.home)
    delivery(project, tables)


@opt.command()
@opt.model()
@opt.one("--test", "TEXT", "What the study should show: 'b > 0'", required=True)
@opt.one(
    "--threshold", "P", f"Its probability must pass this. Default: {DEFAULT_THRESHOLD}.", default=DEFAULT_THRESHOLD
)
@opt.one("--runs", "N", f"Data sets of each size. Default: {DEFAULT_STUDIES}.", default=DEFAULT_STUDIES)
@_planning("N,...")
@opt.one("--plot", "FILE", "A .png, .svg or .pdf. Default: power.png, if there are several sizes.", type=opt.PATH)
@opt.flag("--no-plot", "Draw none.")
@opt.framing
@opt.output
@opt.interval
@opt.executor
@opt.fitting
def power(
    project: "Project", plot: Path | None, no_plot: bool, framing: "Framing", delivery: Delivery, **options: Any
) -> None:
    """How often a study of each size would show an effect.

    Each run simulates a table as 'bcm simulate' does, and fits it. Finished runs are kept, so it can be resumed.

    \b
    Examples:
      bcm power trial.bcm --true b=0.5 --true sigma=1 --rows 50,100,200 --test 'b > 0'
      bcm power sleep.bcm --from-fit --true b=5 --levels Subject=10,20,40 --test 'b > 0'
    """
    from bcm.workflow.tasks import designing

    if plot and no_plot:
        raise InputError("--plot and --no-plot do not go together")
    if is_drawn := bool(plot or (options["plan"].sizes()[1:] and not no_plot)):
        from bcm.output.plots.power import power_picture
        from bcm.output.plots.style import image_format, rendered

        kind_of_file = image_format(plot) if plot else "png"
    framing.require_picture(is_drawn, "--plot")
    table = designing.power(project, **options)
    project.write_table(table, delivery.output, "power", project.home)
    if is_drawn:
        with project.if_writable(plot):
            path = project.write_file(rendered(power_picture(table, framing), kind_of_file), plot, "power", ".png")
            say(f"the curve is drawn in {path}", "status")
    delivery.print(table)
    warn(table)
