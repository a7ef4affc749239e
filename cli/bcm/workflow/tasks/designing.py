"""`simulate` and `power`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.design.layouts import Size
from bcm.analysis.design.plan import Plan as Plan
from bcm.analysis.design.power import Finding, estimand, power_table
from bcm.analysis.design.study import Study
from bcm.analysis.design.truth import of_the_population, read_truth
from bcm.analysis.design.widening import as_the_spec_reads
from bcm.analysis.prediction.asked import with_line
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, Say, listing
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.language.expressions import parse_expression
from bcm.language.source import Source
from bcm.language.syntax import names_in
from bcm.model.evaluation.elements import element_names, elements
from bcm.model.graph.expressions import ROWS
from bcm.model.problem import Problem
from bcm.workflow.in_memory import AtHand, Unfitted
from bcm.workflow.inputs import spec_place
from bcm.workflow.labels import as_shown
from bcm.workflow.opening import posteriors
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.parallel.recipes import recipe
from bcm.workflow.parallel.runs import require_runs, tallied
from bcm.workflow.pilots import Pilot, pilot_of
from bcm.workflow.project import Project
from bcm.workflow.study_runs import run_piece, runs_in

_RUNS_IN_A_PIECE = 25
"""Chosen, so that sending a piece, its first fit and keeping it cost little beside the rest."""


def simulate(model: Project | Unfitted | AtHand, plan: Plan, seed: int | None = None) -> dict[str, Result]:
    """The table, and the parameters that it came from."""
    size, *others = plan.sizes()
    if others:
        raise InputError("simulate makes one table, of one size", "'bcm power' tries several.")
    pilot = _pilot(model, plan, ())
    study = _study(pilot.problem, pilot, plan, [size], model.say)
    truth = study.simulated(size, generator(Settings(seed=pilot.settings.seed if seed is None else seed).seed, "study"))
    bound, table, title = truth.bound, truth.bound.table, pilot.problem.model.title
    names = [name for name in table.names if table[name].shape[:1] == (table.row_count,) and name not in table.labels]
    if matrix := next((name for name in names if table[name].ndim > 1), None):
        raise InputError(f"'{matrix}' is a matrix, which a table cannot hold", "join plain columns with cbind(...).")
    columns = {name: as_shown(table, name) for name in names}
    for name in (each for each in names if study.pilot.table.traits(each).was_logical):
        if np.isin(cells := table[name], [0, 1]).all():
            columns[name] = cells == 1
    columns = as_the_spec_reads(pilot.problem.spec, columns)
    cautions = tuple(
        f"a table cannot keep the order of the levels of '{name}'. Give it in the spec, with factor(..., levels = )"
        for name in names
        if name in columns
        and (own := table.traits(name)).ordered
        and own.levels
        and list(own.levels) != sorted(own.levels)
    )
    labels, values = elements(
        bound, truth.draws, [x for x in bound.model.reported if ROWS not in bound.model.nodes[x].dims]
    )
    data = Result(title, columns, "Simulated data.", cautions=cautions, inputs=tuple(columns))
    true = Result(title, {"parameter": np.array(labels), "true": values[:, 0]}, "What the data was simulated from.")
    return {"simulate": data, "simulate-truth": true}


def power(
    model: Project | Unfitted | AtHand,
    plan: Plan,
    test: str,
    threshold: float,
    runs: int,
    interval: Interval,
    executor: Executor,
) -> Result:
    require_runs(runs)
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a probability, above 0 and below 1, not {threshold:g}")
    sizes, asked = plan.sizes(), Source("--test", test)
    pilot = _pilot(model, plan, [name.name for name in names_in(parse_expression(asked))])
    settings, problem = pilot.settings, with_line(pilot.problem, asked)[0]
    settings.require_draws(100, "a test's probability needs 100 draws or more")
    estimand(problem.model)
    study = _study(problem, pilot, plan, sizes, model.say)
    shared = {"recipe": recipe(settings, pilot.problem), "test": test, "truth": list(study.truth)}
    shared |= {"fitted": dict(study.fitted), "interval": [interval.prob, interval.kind]}
    pieces = [[start, min(start + _RUNS_IN_A_PIECE, runs)] for start in range(0, runs, _RUNS_IN_A_PIECE)]
    batches = [(shared | {"size": [size.rows, dict(size.levels)]}, pieces) for size in sizes]
    findings, cautions, doubts = [], list[str](), list(pilot.fit.doubts if pilot.fit else ())
    for size, replies in zip(sizes, executor.run_batches(run_piece, batches, "Simulating"), strict=True):
        done, *said = tallied(
            [run for piece, reply in zip(pieces, replies, strict=True) for run in runs_in(piece, reply)]
        )
        findings.append([Finding(*run["finding"]) for run in done])
        for kept, texts in zip((cautions, doubts), said, strict=True):
            kept += [f"at {_in_words(size)}, " * bool(sizes[1:]) + text for text in texts]
    table = power_table(problem.model, sizes, findings, threshold, interval)
    return replace(table, caption=f"{table.caption} {_origins(study)}", cautions=(*cautions,), doubts=(*doubts,))


def _pilot(model: Project | Unfitted | AtHand, plan: Plan, parameters: Sequence[str]) -> Pilot:
    if isinstance(model, AtHand) or (isinstance(model, Project) and (plan.from_fit or not spec_place(model.names[0]))):
        fit = posteriors(model)[0].fit
        return Pilot(fit.problem, fit.settings, fit)
    if plan.from_fit:
        raise InputError("from_fit needs a fit", "give the result of bcm.fit in place of the spec.")
    named = [*parameters, *(name.partition("[")[0] for name in plan.true)]
    return pilot_of(model.inputs(), named, plan.columns, model.say)


def _study(problem: Problem, pilot: Pilot, plan: Plan, sizes: Sequence[Size], say: Say) -> Study:
    """One table is simulated here, so that a mistake shows at once."""
    bound, fitted = problem.unimputed, {}
    if fit := pilot.fit:
        labels, draws = elements(fit.bound, fit.draws, of_the_population(fit.bound.model))
        fitted = dict(zip(labels, draws, strict=True))
    study = Study(bound, read_truth(bound, plan.true_values()), fitted)
    for size in sizes:
        study.require(size)
    study.truth.drawn(bound, {name: float(draws[0]) for name, draws in fitted.items()}, generator(0, "trial"))
    say(_origins(study))
    return study


def _origins(study: Study) -> str:
    bound, (given, derived) = study.pilot, study.truth
    solved = {parameter for parameter, _ in derived.values()}
    sources: dict[str, list[str]] = {"as given": [], "from the fit": [], "from the prior": []}
    for parameter in bound.model.parameters:
        rest = set(element_names(bound, parameter.name)) - given.keys()
        is_given = not rest or parameter.name in solved
        source = "as given" if is_given else "from the fit" if rest <= study.fitted.keys() else "from the prior"
        sources[source].append(parameter.shown)
    return "True values: " + "; ".join(f"{listing(x, 12)} {source}" for source, x in sources.items() if x) + "."


def _in_words(size: Size) -> str:
    rows = [] if size.rows is None else [f"{size.rows:,} rows"]
    return listing([*(f"{count:,} levels of {name}" for name, count in size.levels.items()), *rows])
