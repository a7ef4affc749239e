"""Options that several commands share. Each group of them reaches the command as one object."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from bcm.choices import ENGINES, METHODS
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.commands.session import Session

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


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


def bundled(keyword: str, heading: str, build: Callable[..., Any], *options: tuple[str, dict[str, Any]]) -> Decorator:
    """Declare the options, and pass the command `keyword=build(**their values)`."""
    names = [flags.split()[-1].removeprefix("--").replace("-", "_") for flags, _ in options]

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def gather(**values: Any) -> None:
            own = {name: values.pop(name) for name in names}
            function(**values, **{keyword: build(**own)})

        for flags, settings in reversed(options):
            click.option(*flags.split(), cls=_Option, heading=heading, **settings)(gather)
        return gather

    return decorate


def pairs(option: str, words: Iterable[str]) -> dict[str, str]:
    found = {}
    for word in words:
        name, equals, value = word.partition("=")
        name = name.strip().strip("`")
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, not '{word}'")
        if name in found:
            raise InputError(f"{option} gives '{name}' twice")
        found[name] = value
    return found


def split_names(words: Iterable[str]) -> list[str]:
    """`--pars a,b[1,2] --pars c` is three names."""
    import re

    return [name.strip() for word in words for name in re.findall(r"(?:\[[^\]]*\]|[^,])+", word)]


def _complete_model(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    from bcm.workflow.catalogue import catalogue

    saved = [path.parent.name for path in Path(ctx.params.get("out") or "results").glob("*/fit.zip")]
    names = [name for name in dict.fromkeys([*saved, *catalogue()]) if name.startswith(typed)]
    files = [str(path) for path in Path().glob("*.bcm") if path.name.startswith(typed)]
    return list(map(CompletionItem, names + files)) if names else [CompletionItem(typed, type="file")]


def model_argument(many: bool = False, required: bool = True) -> Decorator:
    name, count = ("models", -1) if many else ("model", 1)
    metavar = ("MODEL..." if required else "[MODEL]...") if many else "MODEL"
    return click.argument(name, nargs=count, required=required, metavar=metavar, shell_complete=_complete_model)


READING: tuple[tuple[str, dict[str, Any]], ...] = (
    ("--sheet", {"metavar": "NAME", "help": "The sheet of a workbook, or the object of an .rda file."}),
    ("--na", {"metavar": "TEXT", "multiple": True, "help": "What marks a missing cell."}),
    ("--decimal", {"metavar": "MARK", "help": "The decimal mark: . or ,"}),
    ("--dates", {"metavar": "ORDER", "help": "The order of a date's parts: dmy, mdy or ymd."}),
    ("--separator", {"metavar": "CHAR", "help": "What stands between cells: a character, tab or space."}),
    ("--skip", {"metavar": "N", "help": "The number of lines above the header."}),
    ("--encoding", {"metavar": "NAME", "help": "The encoding of a text file, such as cp1251."}),
)


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not False and value != ()}


def _layout_of_newdata() -> dict[str, Any]:
    """Options such as --sheet describe the file that the command names, which without --data is --newdata."""
    from bcm.tables.table import CONVENTIONS

    typed = click.get_current_context().params
    names = {flag.removeprefix("--") for flag, _ in READING}.difference(CONVENTIONS)
    return given(**{name: typed[name] for name in names}) if typed.get("newdata") and not typed["data"] else {}


def _session(
    out: Path, name: str | None, data: str | None, set: list[str], init: list[str], **others: Any
) -> "Session":
    from bcm.commands.session import Session
    from bcm.model.binding.levels import number_in
    from bcm.workflow.inputs import Options

    reading = given(**{key: others.pop(key) for key in (flag.removeprefix("--") for flag, _ in READING)})
    reading = {key: value for key, value in reading.items() if key not in _layout_of_newdata()}
    starts = {label: number_in(text) for label, text in pairs("--init", init).items()}
    if None in starts.values():
        raise InputError("--init takes NAME=NUMBER")
    return Session(out, name, Options(data, pairs("--set", set), reading, given(**others, init=starts or None)))


fit_options = bundled(
    "session",
    "Fitting",
    _session,
    (
        "--data",
        {
            "type": click.Path(allow_dash=True),
            "metavar": "FILE",
            "help": "Replaces the spec's data; - is standard input.",
        },
    ),
    ("--set", {"metavar": "NAME=VALUE", "multiple": True, "help": "Replaces one of the spec's constants."}),
    ("--method", {"type": click.Choice(METHODS), "help": "Default: the spec's method(...), or sample."}),
    ("--engine", {"type": click.Choice(ENGINES), "help": "Default: $BCM_ENGINE, or embedded."}),
    ("--seed", {"type": int, "metavar": "N", "help": "Of every random step. Default: 1."}),
    (
        "--draws",
        {"type": int, "metavar": "N", "help": "Default: 1000 in each chain, or 4000 by laplace and grid."},
    ),
    ("--chains", {"type": int, "metavar": "N", "help": "Default: 4."}),
    (
        "--warmup",
        {"type": int, "metavar": "N", "help": "Default: 100 from the Laplace approximation, or 1000."},
    ),
    ("--adapt-delta", {"type": float, "metavar": "P", "help": "Default: 0.8, raised if draws diverge."}),
    ("--max-treedepth", {"type": int, "metavar": "N", "help": "Default: 10."}),
    (
        "--init",
        {"metavar": "NAME=VALUE", "multiple": True, "help": "A start value. None is normally needed."},
    ),
    ("--literal", {"is_flag": True, "help": "Run the model as written: no rewrites, and no Laplace start."}),
    (
        "--out",
        {
            "type": click.Path(path_type=Path),
            "metavar": "DIR",
            "default": "results",
            "help": "Where fits are kept. Default: results.",
        },
    ),
    ("--name", {"metavar": "NAME", "help": "The fit's folder there. Default: the spec's name."}),
    *READING,
)


def _delivery(format: str, output: Path | None) -> Any:
    from bcm.commands.session import Delivery

    return Delivery(format, output)


output_options = bundled(
    "delivery",
    "Output",
    _delivery,
    (
        "--format",
        {
            "type": click.Choice(["table", "csv", "md", "json", "latex"]),
            "default": "table",
            "help": "Of standard output.",
        },
    ),
    (
        "-o --output",
        {
            "type": click.Path(path_type=Path),
            "metavar": "FILE",
            "help": "Write this .csv, .md, .json or .tex file instead.",
        },
    ),
)


def _interval(prob: float, interval: str) -> Any:
    from bcm.analysis.summaries.intervals import Interval

    return Interval(prob, interval)


interval_options = bundled(
    "interval",
    "Output",
    _interval,
    (
        "--prob",
        {"type": float, "metavar": "P", "default": 0.89, "help": "The intervals' mass. Default: 0.89."},
    ),
    (
        "--interval",
        {"type": click.Choice(["percentile", "hdi"]), "default": "percentile", "help": "Their kind."},
    ),
)


def _where(
    at: list[str], newdata: str | None, rename: list[str], new_levels: str | None, average: bool, carry: list[str]
) -> Any:
    from bcm.analysis.prediction.scenario import Scenario
    from bcm.workflow.inputs import load_table

    table = None if newdata is None else load_table(newdata, _layout_of_newdata())
    return Scenario(
        pairs("--at", at),
        newdata=table,
        rename=pairs("--rename", rename),
        new_levels=new_levels,
        average=average,
        carry=tuple(split_names(carry)),
    )


where_options = bundled(
    "where",
    "Rows (default: the fitted ones)",
    _where,
    (
        "--at",
        {
            "metavar": "NAME=VALUES",
            "multiple": True,
            "help": "x=0:1:51 (from:to:count) or g=a,b. Several cross; other predictors are held at their mean.",
        },
    ),
    (
        "--newdata",
        {"type": click.Path(allow_dash=True), "metavar": "FILE", "help": "A table with every predictor."},
    ),
    ("--rename", {"metavar": "OLD=NEW", "multiple": True, "help": "Renames a column of --newdata."}),
    (
        "--new-levels",
        {
            "type": click.Choice(["draw", "mean"]),
            "help": "For a level that was not fitted: draw its effect, or take the mean.",
        },
    ),
    ("--average", {"is_flag": True, "help": "Average over the fitted rows, with the --at values put in."}),
    (
        "--carry",
        {"metavar": "NAME", "multiple": True, "help": "Simulate this predictor from its own line, and do not hold it."},
    ),
)

prior_option = click.option("--prior", is_flag=True, help="From the prior, which needs no fit.")
