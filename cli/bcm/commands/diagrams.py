"""`dag`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bcm.commands import options as opt
from bcm.commands.delivery import Delivery, say

if TYPE_CHECKING:
    from bcm.output.plots.framing import Framing


def _question(**typed: Any) -> Any:
    from bcm.workflow.tasks.diagrams import DiagramQuestion

    return DiagramQuestion(**typed)


@opt.command()
@click.argument("source")
@opt.bundled(
    "question",
    "Question",
    _question,
    opt.one("--exposure", "NAME", "The cause. Default: the one that the diagram marks."),
    opt.one("--outcome", "NAME", "What it acts on."),
    opt.flag("--direct", "For the direct effect, and not the total."),
    opt.flag("--instruments", "List instruments, and not sets to adjust for."),
    opt.flag("--independencies", "List the conditional independencies that the diagram implies."),
    opt.flag("--test", "Test those on the spec's data."),
)
@opt.one("--data", "FILE", "Test them on this table.", type=opt.TABLE)
@opt.one("--picture", "FILE", "Draw the diagram: .png, .svg or .pdf.", type=opt.PATH)
@opt.one("--out", "DIR", "Where tables go.", type=opt.PATH, default="results")
@opt.framing
@opt.output
@opt.interval
@opt.bundled("reading", "Reading", opt.given, *opt.READING)
def dag(picture: Path | None, framing: "Framing", out: Path, delivery: Delivery, **options: Any) -> None:
    """What a causal diagram says to adjust for, and what it implies.

    SOURCE is a spec with a dag(...) line, a file or text in dagitty's notation, or a name from 'bcm list --diagrams'.

    \b
    Examples:
      bcm dag 'X -> Y; Z -> X; Z -> Y' --exposure X --outcome Y --picture diagram.png
      bcm dag ch08-rugged-history-dag --exposure R --outcome G --direct
      bcm dag divorce.bcm --independencies --test
    """
    from bcm.workflow.project import Project
    from bcm.workflow.tasks import diagrams

    project, answer = Project(out, say), diagrams.dag(**options)
    project.read.extend(answer.read)
    if picture or framing.is_given or not (answer.estimand or options["question"].independencies):
        from bcm.output.plots.style import image_format, rendered

        content = rendered(answer.picture(framing), image_format(picture) if picture else "png")
        with project.if_writable(picture):
            say(f"wrote {project.write_file(content, picture, 'dag', '.png')}", "status")
    delivery(project, {answer.stem: answer.table})
