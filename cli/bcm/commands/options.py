"""Options that several commands share. Each group of them reaches the command as one object."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from bcm.choices import CRITERIA, ENGINES, LAYOUT, METHODS, PIECES_FOLDER, SAMPLERS, WEIGHTINGS
from bcm.commands.delivery import Delivery, say
from bcm.errors import InputError

if TYPE_CHECKING:
    from bcm.workflow.project import Project

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)
STEPS = click.IntRange(1)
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
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


command = functools.partial(click.command, cls=_Command)


@dataclass(frozen=True)
class DeclaredOption:
    """An option, to be used as a decorator or in a bundle."""

    flags: list[str]
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return self.flags[-1].removeprefix("--").replace("-", "_")

    def __call__(self, function: Command, heading: str = "Options") -> Command:
        return click.option(*self.flags, self.name, cls=_Option, heading=heading, **self.settings)(function)


def one(flags: str, value: str | Sequence[str], help: str, **settings: Any) -> DeclaredOption:
    """`value` is what --help calls it, or else its choices."""
    shape = {"metavar": value} if isinstance(value, str) else {"type": click.Choice(value)}
    return DeclaredOption(flags.split(), {**shape, "help": help, **settings})


def flag(flags: str, help: str) -> DeclaredOption:
    return DeclaredOption(flags.split(), {"is_flag": True, "help": help})


def names(flags: str, value: str, help: str) -> DeclaredOption:
    """`--pars a,b[1,2] --pars c` is three names."""
    return one(flags, value, help, multiple=True, callback=lambda _, __, words: _split_names(words))


def pairs(flags: str, value: str, help: str) -> DeclaredOption:
    """A mapping, from any number of NAME=VALUE."""
    return one(flags, value, help, multiple=True, callback=lambda _, __, words: _split_pairs(flags, words))


def bundled(
    keyword: str, heading: str, build: Callable[..., Any], *options: DeclaredOption, also: Iterable[str] = ()
) -> Decorator:
    """Declare the options, and pass the command `keyword=build(**their values)`, with those of `also` that it has."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def gather(**values: Any) -> None:
            own = {name: values.pop(name) for name in (*(each.name for each in options), *also) if name in values}
            function(**values, **{keyword: build(**own)})

        for each in reversed(options):
            each(gather, heading)
        return gather

    return decorate


def _split_pairs(flag: str, words: Iterable[str]) -> dict[str, str]:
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


def _split_names(words: Iterable[str]) -> list[str]:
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


def model(many: bool = False, required: bool = True) -> Decorator:
    """It reaches the command within `project`, as does --prior."""
    metavar = ("MODEL..." if required else "[MODEL]...") if many else "MODEL"
    return click.argument(
        "models", nargs=-1 if many else 1, required=required, metavar=metavar, shell_complete=_complete_model
    )


READING = (
    one("--sheet", "NAME", "The sheet of a workbook, or the object of an .rda file."),
    one("--na", "TEXT", "What marks a missing cell.", multiple=True),
    one("--decimal", "MARK", "The decimal mark: . or ,"),
    one("--dates", "ORDER", "The order of a date's parts: dmy, mdy or ymd."),
    one("--separator", "CHAR", "What stands between cells: a character, tab or space."),
    one("--skip", "N", "The number of lines above the header."),
    one("--encoding", "NAME", "The encoding of a text file, such as cp1251."),
)


FAMILY = one("--family", "FAMILY", "Of a formula, as in brms: student, 'cumulative(probit)'. Default: gaussian.")
priors = click.option(
    "--prior", "priors", metavar="PRIOR", multiple=True, help="Of a formula, as in brms: 'normal(0, 1), class = b'."
)


def given(**values: Any) -> dict[str, Any]:
    return {name: x for name, x in values.items() if x is not False and x not in (None, (), [], {})}


def _layout_of_newdata() -> dict[str, Any]:
    """Options such as --sheet describe the file that the command names, which without --data is --newdata."""
    typed = click.get_current_context().params
    return given(**{name: typed[name] for name in LAYOUT}) if typed.get("newdata") and not typed["data"] else {}


def _project(models: str | list[str], out: Path, name: str | None, prior: bool = False, **typed: Any) -> "Project":
    from bcm.workflow.project import Project
    from bcm.workflow.provenance import Options

    data, constants, reading = typed.pop("data"), typed.pop("set"), {x.name: typed.pop(x.name) for x in READING}
    formula = given(family=typed.pop("family"), prior=list(typed.pop("priors", ())))
    reading = given(**reading | dict.fromkeys(_layout_of_newdata()))
    options = Options(data, constants, reading, given(**typed), formula)
    project = Project(out, say, options, name, models=[models] if isinstance(models, str) else models, is_prior=prior)
    project.protect(data, click.get_current_context().params.get("newdata"))
    return project


fitting = bundled(
    "project",
    "Fitting",
    _project,
    one("--data", "FILE", "Replaces the spec's data; - is standard input.", type=TABLE),
    pairs("--set", "NAME=VALUE", "Replaces one of the spec's constants."),
    FAMILY,
    one("--method", METHODS, "Default: the spec's method(...), or sample."),
    one("--engine", ENGINES, "Default: $BCM_ENGINE, or embedded."),
    one("--sampler", SAMPLERS, "Default: auto, which may take the block sampler for a multilevel model."),
    one("--seed", "N", "Of every random step. Default: 1.", type=int),
    one("--draws", "N", "Default: up to 1000 in each chain, or 4000 by laplace and grid.", type=int),
    one("--chains", "N", "Default: 4.", type=int),
    one("--warmup", "N", "Default: 100 from the Laplace approximation, or 1000.", type=int),
    one("--adapt-delta", "P", "Default: 0.8, raised if draws diverge.", type=float),
    one("--max-treedepth", "N", "Default: 10.", type=int),
    pairs("--init", "NAME=VALUE", "A start value. None is normally needed."),
    flag("--literal", "Run the model as written: no rewrites, and no Laplace start."),
    one("--out", "DIR", "Where fits are kept. Default: results.", type=PATH, default="results"),
    one("--name", "NAME", "The fit's folder there. Default: the spec's name."),
    *READING,
    also=("models", "prior", "priors"),
)

output = bundled(
    "delivery",
    "Output",
    Delivery,
    one("--format", ["table", "csv", "md", "json", "latex"], "Of standard output.", default="table"),
    one("-o --output", "FILE", "Write this .csv, .md, .json, .tex, .docx or .xlsx file instead.", type=PATH),
)


def _framing(**typed: Any) -> Any:
    from bcm.output.plots.framing import Framing

    return Framing(**typed)


framing = bundled(
    "framing",
    "Picture",
    _framing,
    one("--title", "TEXT", "Default: the spec's first comment. '' gives none."),
    one("--caption", "TEXT", "In place of the key below it. '' gives none."),
    one("--xlab", "TEXT", "The horizontal axis's label. Once for each, where the panels' differ.", multiple=True),
    one("--ylab", "TEXT", "The same for the vertical one.", multiple=True),
    one("--width", "LENGTH", "Of the whole picture, in inches, or as 17cm or 85mm."),
    one("--height", "LENGTH", "The same."),
    one("--dpi", "N", "A PNG's dots for each inch. Default: 150.", type=int),
)


def _interval(prob: float | None, interval: str | None, median: bool = False) -> Any:
    from bcm.analysis.summaries.intervals import Interval

    return Interval(**given(prob=prob, kind=interval), median=median)


_INTERVAL = (
    one("--prob", "P", "The intervals' mass. Default: 0.89.", type=float),
    one("--interval", ["percentile", "hdi"], "Their kind."),
)
interval = bundled("interval", "Output", _interval, *_INTERVAL)
summary = bundled("interval", "Output", _interval, *_INTERVAL, flag("--median", "Add a column of medians."))


POOLED = (
    flag("--population", "Pooled effects at their prior's mean: a typical level, which need not be named."),
    flag("--marginal", "Pooled effects integrated over new levels: the mean over all levels."),
)
AHEAD = one("--ahead", "N", "Continue each series for N steps. --at or --newdata gives later predictors.", type=STEPS)
BETWEEN = pairs("--between", "NAME=A,B", "The expression at A, minus at B. Two: a difference of differences.")


RENAME = pairs("--rename", "OLD=NEW", "Renames a column of --newdata.")
AVERAGING = (
    one("--weight-by", "COLUMN", "The weights of the average."),
    names("--by", "COLUMN", "An average for each value of this column."),
    *POOLED,
    one("--new-levels", ["draw", "mean"], "For a level that was not fitted: draw its effect, or take the mean."),
)


def some_rows(*options: DeclaredOption) -> Decorator:
    heading = "Rows (default: the fitted ones)"
    return bundled("rows", heading, lambda **typed: given(**typed, layout=_layout_of_newdata()), *options)


def rows(*own: DeclaredOption) -> Decorator:
    return some_rows(
        *own,
        pairs("--at", "NAME=VALUES", "x=0:1:51 (from:to:count) or g=a,b. Several cross, and others are held."),
        pairs("--do", "NAME=VALUES", "As --at, but modelled mediators follow, and are not held."),
        one("--newdata", "FILE", "A table of new rows. With --average, --at and --do set some columns.", type=TABLE),
        RENAME,
        flag("--average", "Average over the fitted rows or --newdata, with the set values put in."),
        *AVERAGING,
        names("--carry", "NAME", "Simulate this predictor from its own line, and do not hold it."),
    )


def _executor(workers: int | None, scheduler: str | None) -> Any:
    from bcm.workflow.parallel.executor import Executor

    return Executor(workers, scheduler, click.get_current_context().params["out"] / PIECES_FOLDER, say)


executor = bundled(
    "executor",
    "Many fits",
    _executor,
    one("--workers", "N", "Processes, of one core each. Default: one for each core.", type=int),
    one("--scheduler", "ADDRESS", "Run on the Dask cluster at this address."),
)


def scoring(fold_by: str = "--fold-by") -> Decorator:
    """Passes `scoring`, those that were given. `fold_by` holds the flags of that option."""
    return bundled(
        "scoring",
        "Scores and weights",
        given,
        one("--criterion", [*CRITERIA, "kfold", "future"], "Default: psis. future predicts later rows from earlier."),
        one("--folds", "K", "Of kfold. Default: 10.", type=int),
        one(fold_by, "COLUMN", "With kfold, rows that share its value are held out together."),
        flag("--refit", "With psis, refit without each row whose Pareto k is too high."),
        one("--weights", WEIGHTINGS, "Default: akaike to compare, stacking to predict."),
        one("--outcome", "NAME", "The one to score, or a list. Default: the last ones."),
        flag("--conditional", "Score each row given its own unknowns, as rethinking does."),
    )


prior = flag("--prior", "From the prior, which needs no fit.")
pars = names("--pars", "NAMES", "Only these parameters: alpha,beta[2]")
