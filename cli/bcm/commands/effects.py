"""`effect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.output.plots.framing import Framing
    from bcm.workflow.project import Project


def _options(**typed: Any) -> Any:
    from bcm.workflow.tasks.effects import EffectOptions

    return EffectOptions(**typed)


@opt.command()
@opt.model()
@click.argument("terms", nargs=-1, metavar="[X]...")
@opt.bundled(
    "options",
    "Effect",
    _options,
    opt.flag("--pairwise", "Each level against each earlier one, and not just the first."),
    opt.flag("--ratio", "The ratio of the averages. For a number, that of adding 1."),
    opt.flag("--total", "Let modelled mediators follow, and do not hold them."),
    opt.names("--outcome --only", "NAMES", "These outcomes. Default: those that no other one reads."),
)
@opt.some_rows(
    opt.pairs("--at", "NAME=VALUES", "The effect at each of x=0:1:51 (from:to:count) or g=a,b."),
    opt.one("--newdata", "FILE", "Average over this table's rows.", type=opt.TABLE),
    opt.RENAME,
    *opt.AVERAGING,
)
@opt.flag("--per-draw", "Every draw, and not their summary.")
@opt.one("--picture", "FILE", "A forest plot, or a curve along --at: .png, .svg or .pdf.", type=opt.PATH)
@opt.framing
@opt.prior
@opt.output
@opt.summary
@opt.fitting
def effect(
    project: "Project", terms: list[str], picture: Path | None, framing: "Framing", delivery: Delivery, **asked: Any
) -> None:
    """Average effects of predictors on the expected outcome.

    A number gives its slope, and a category each level against the first. X=a,b compares those values. Without an X,
    it takes every predictor. If the spec has a dag(...) by which the effect is not identified, it exits with 3.

    \b
    Examples:
      bcm effect ch08-rugged-slope rugged --by cont_africa
      bcm effect ch08-tulips-interaction water --at shade=1:3:9 --picture water.png
      bcm effect trial.bcm arm --pairwise --ratio --marginal
    """
    from bcm.workflow.tasks import effects

    framing.require_picture(bool(picture), "--picture")
    if picture:
        from bcm.output.plots.effects import effect_picture
        from bcm.output.plots.style import image_format, rendered

        if asked["per_draw"]:
            raise InputError("--picture shows intervals, so it does not go with --per-draw")
        kind_of_file = image_format(picture)
    split = (term.partition("=") for term in terms)
    table = effects.effect(project, {name.strip("` "): text if has else None for name, has, text in split}, **asked)
    if picture:
        content = rendered(effect_picture(table, asked["options"].ratio, framing), kind_of_file)
        say(f"wrote {project.write_file(content, picture, 'effect', '.png')}", "status")
    delivery(project, {"effect" + "-draws" * asked["per_draw"]: table})
