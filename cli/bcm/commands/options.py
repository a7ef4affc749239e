"""Options that several commands share. Each group of them reaches the command as one object."""

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from bcm.choices import CRITERIA, ENGINES, LAYOUT, METHODS, PIECES_FOLDER, WEIGHTINGS
from bcm.commands.delivery import Delivery, say
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.workflow.project import Project

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
Declared = tuple[str, dict[str, Any]]
PATH = click.Path(path_type=Path)
TABLE = click.Path(allow_dash=True)


class _Option(click.Option):
    """Listed under a heading of its own in --help."""

    def __init__(self, *declarations: Any, heading: str, **settings: Any) -> None:
        super().__init__(*declarations, **settings)
        self.heading = heading


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def command(name: str | None = None) -> Callable[[Command], click.Command]:
    return click.command(name, cls=_Command)


def bundled(
    keyword: str, heading: str, build: Callable[..., Any], *options: Declared, also: Iterable[str] = ()
) -> Decorator:
    """Declare the options, and pass the command `keyword=build(**their values)`, with those of `also` that it has."""
    names = [flags.split()[-1].removeprefix("--").replace("-", "_") for flags, _ in options]

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def gather(**values: Any) -> None:
            own = {name: values.pop(name) for name in (*names, *also) if name in values}
            function(**values, **{keyword: build(**own)})

        for name, (flags, settings) in reversed(list(zip(names, options, strict=True))):
            click.option(*flags.split(), name, cls=_Option, heading=heading, **settings)(gather)
        return gather

    return decorate


def option(flags: str, metavar: str | None, help: str, **settings: Any) -> Declared:
    """Without a metavar or a type, it is a flag."""
    return flags, {"metavar": metavar, "help": help, "is_flag": not (metavar or "type" in settings), **settings}


def pairs(flag: str, words: Iterable[str]) -> dict[str, str]:
    found = {}
    for word in words:
        name, equals, value = word.partition("=")
        name = name.strip().strip("`")
        if not (name and equals):
            raise InputError(f"{flag} takes NAME=VALUE, not '{word}'")
        if name in found:
            raise InputError(f"{flag} gives '{name}' twice")
        found[name] = value
    return found


def split_names(words: Iterable[str]) -> list[str]:
    """`--pars a,b[1,2] --pars c` is three names."""
    return [name.strip() for word in words for name in re.findall(r"(?:\[[^\]]*\]|[^,])+", word)]


def split_values(name: str, text: str) -> list[str]:
    """At the commas outside brackets and quotes: `1,c(2,3),"a,b"` is three values."""
    values, depth, quote = [""], 0, ""
    for mark in text:
        if mark == quote or (not quote and mark in "\"'" and not values[-1].strip()):
            quote = "" if quote else mark
        elif mark == "," and not (quote or depth):
            values.append("")
        else:
            depth += 0 if quote else (mark == "(") - (mark == ")")
            values[-1] += mark
    if depth or quote or not all(map(str.strip, values)):
        hint = "values are parted by commas, as in knots=3,10 or w=c(1,2),c(3,4). Put text with brackets in quotes."
        raise InputError(f"cannot read --set {name}={text}", hint)
    return [value.strip() for value in values]


def _complete_model(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    from bcm.workflow.catalogue import catalogue

    saved = [path.parent.name for path in Path(ctx.params.get("out") or "results").glob("*/fit.zip")]
    names = [name for name in dict.fromkeys([*saved, *catalogue()]) if name.startswith(typed)]
    files = [str(path) for path in Path().glob("*.bcm") if path.name.startswith(typed)]
    return list(map(CompletionItem, names + files)) if names else [CompletionItem(typed, type="file")]


def model_argument(many: bool = False, required: bool = True) -> Decorator:
    """It reaches the command within `project`, as does --prior."""
    metavar = ("MODEL..." if required else "[MODEL]...") if many else "MODEL"
    return click.argument(
        "models", nargs=-1 if many else 1, required=required, metavar=metavar, shell_complete=_complete_model
    )


READING = (
    option("--sheet", "NAME", "The sheet of a workbook, or the object of an .rda file."),
    option("--na", "TEXT", "What marks a missing cell.", multiple=True),
    option("--decimal", "MARK", "The decimal mark: . or ,"),
    option("--dates", "ORDER", "The order of a date's parts: dmy, mdy or ymd."),
    option("--separator", "CHAR", "What stands between cells: a character, tab or space."),
    option("--skip", "N", "The number of lines above the header."),
    option("--encoding", "NAME", "The encoding of a text file, such as cp1251."),
)


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not False and value != ()}


def _layout_of_newdata() -> dict[str, Any]:
    """Options such as --sheet describe the file that the command names, which without --data is --newdata."""
    typed = click.get_current_context().params
    return given(**{name: typed[name] for name in LAYOUT}) if typed.get("newdata") and not typed["data"] else {}


def _project(
    models: str | list[str],
    out: Path,
    name: str | None,
    data: str | None,
    set: list[str],
    init: list[str],
    prior: bool = False,
    **others: Any,
) -> "Project":
    from bcm.workflow.inputs import Options, start_values
    from bcm.workflow.project import Project

    reading = given(**{key: others.pop(key) for key in (flag.removeprefix("--") for flag, _ in READING)})
    reading = {key: value for key, value in reading.items() if key not in _layout_of_newdata()}
    settings = given(**others, init=start_values(pairs("--init", init)) or None)
    options, newdata = (
        Options(data, pairs("--set", set), reading, settings),
        click.get_current_context().params.get("newdata"),
    )
    return Project(out, say, [models] if isinstance(models, str) else models, name, options, prior, newdata)


fit_options = bundled(
    "project",
    "Fitting",
    _project,
    option("--data", "FILE", "Replaces the spec's data; - is standard input.", type=TABLE),
    option("--set", "NAME=VALUE", "Replaces one of the spec's constants.", multiple=True),
    option("--method", None, "Default: the spec's method(...), or sample.", type=click.Choice(METHODS)),
    option("--engine", None, "Default: $BCM_ENGINE, or embedded.", type=click.Choice(ENGINES)),
    option("--seed", "N", "Of every random step. Default: 1.", type=int),
    option("--draws", "N", "Default: 1000 in each chain, or 4000 by laplace and grid.", type=int),
    option("--chains", "N", "Default: 4.", type=int),
    option("--warmup", "N", "Default: 100 from the Laplace approximation, or 1000.", type=int),
    option("--adapt-delta", "P", "Default: 0.8, raised if draws diverge.", type=float),
    option("--max-treedepth", "N", "Default: 10.", type=int),
    option("--init", "NAME=VALUE", "A start value. None is normally needed.", multiple=True),
    option("--literal", None, "Run the model as written: no rewrites, and no Laplace start."),
    option("--out", "DIR", "Where fits are kept. Default: results.", type=PATH, default="results"),
    option("--name", "NAME", "The fit's folder there. Default: the spec's name."),
    *READING,
    also=("models", "prior"),
)

_FORMATS = click.Choice(["table", "csv", "md", "json", "latex"])
output_options = bundled(
    "delivery",
    "Output",
    Delivery,
    option("--format", None, "Of standard output.", type=_FORMATS, default="table"),
    option("-o --output", "FILE", "Write this .csv, .md, .json or .tex file instead.", type=PATH),
)


def _interval(prob: float | None, interval: str | None) -> Any:
    from bcm.analysis.summaries.intervals import Interval

    return Interval(**given(prob=prob, kind=interval))


interval_options = bundled(
    "interval",
    "Output",
    _interval,
    option("--prob", "P", "The intervals' mass. Default: 0.89.", type=float),
    option("--interval", None, "Their kind.", type=click.Choice(["percentile", "hdi"])),
)


def _rows(**typed: Any) -> dict[str, Any]:
    rows = given(**typed, layout=_layout_of_newdata() or None)
    rows |= {name: pairs(f"--{name}", rows[name]) for name in ("at", "do", "between", "rename") if name in rows}
    return rows | {name: tuple(split_names(rows[name])) for name in ("by", "carry") if name in rows}


POOLED = (
    option("--population", None, "Pooled effects at their prior's mean: a typical level, which need not be named."),
    option("--marginal", None, "Pooled effects integrated over new levels: the mean over all levels."),
)
BETWEEN = option(
    "--between",
    "NAME=A,B",
    "The expression at A, minus that at B. Two give a difference of differences.",
    multiple=True,
)


def row_options(*own: Declared) -> Decorator:
    return bundled(
        "rows",
        "Rows (default: the fitted ones)",
        _rows,
        *own,
        option(
            "--at",
            "NAME=VALUES",
            "x=0:1:51 (from:to:count) or g=a,b. Several cross; other predictors are held.",
            multiple=True,
        ),
        option("--do", "NAME=VALUES", "As --at, but modelled mediators follow, and are not held.", multiple=True),
        option("--newdata", "FILE", "A table with every predictor that --at and --do do not set.", type=TABLE),
        option("--rename", "OLD=NEW", "Renames a column of --newdata.", multiple=True),
        option("--average", None, "Average over the fitted rows or --newdata, with the set values put in."),
        option("--weight-by", "COLUMN", "The weights of that average."),
        option("--by", "COLUMN", "An average for each value of this column.", multiple=True),
        *POOLED,
        option(
            "--new-levels",
            None,
            "For a level that was not fitted: draw its effect, or take the mean.",
            type=click.Choice(["draw", "mean"]),
        ),
        option("--carry", "NAME", "Simulate this predictor from its own line, and do not hold it.", multiple=True),
    )


def _executor(workers: int | None, scheduler: str | None) -> Any:
    from bcm.workflow.parallel.executor import Executor

    return Executor(workers, scheduler, click.get_current_context().params["out"] / PIECES_FOLDER, say)


executor_options = bundled(
    "executor",
    "Many fits",
    _executor,
    option("--workers", "N", "Processes, of one core each. Default: one for each core.", type=int),
    option("--scheduler", "ADDRESS", "Run on the Dask cluster at this address."),
)


def scoring_options(fold_by: str = "--fold-by") -> Decorator:
    """Passes `scoring`, those that were given. `fold_by` holds the flags of that option."""
    return bundled(
        "scoring",
        "Scores and weights",
        given,
        option("--criterion", None, "Default: psis.", type=click.Choice([*CRITERIA, "kfold"])),
        option("--folds", "K", "Of kfold. Default: 10.", type=int),
        option(fold_by, "COLUMN", "With kfold, rows that share its value are held out together."),
        option("--refit", None, "With psis, refit without each row whose Pareto k is too high."),
        option("--weights", None, "Default: akaike to compare, stacking to predict.", type=click.Choice(WEIGHTINGS)),
        option("--outcome", "NAME", "The one to score, where there are several."),
        option("--conditional", None, "Score each row given its own unknowns, as rethinking does."),
    )


prior_option = click.option("--prior", is_flag=True, help="From the prior, which needs no fit.")
pars_option = click.option("--pars", metavar="NAMES", multiple=True, help="Only these parameters: alpha,beta[2]")
