"""A worker's share of `power`: simulating tables and fitting them."""

from dataclasses import replace
from typing import Any

from bcm.analysis.design.layouts import Size
from bcm.analysis.design.power import finding
from bcm.analysis.design.study import Study
from bcm.analysis.design.truth import Truth
from bcm.analysis.prediction.asked import with_line
from bcm.analysis.summaries.intervals import Interval
from bcm.engines.threads import keep_freed_memory
from bcm.errors import BcmError, InputError
from bcm.inference.methods import run_method
from bcm.inference.posterior import generator
from bcm.inference.warm_starts import WarmStart
from bcm.language.source import Source
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.problem import prepare
from bcm.workflow.parallel.recipes import from_recipe, seed_for

_DRAWS = 1000
"""Over all chains. A probability of 0.95 is then known to 0.007, which moves power by under 0.002."""


def run_piece(given: dict[str, Any], piece: list[int]) -> list[dict[str, Any]]:
    """The runs from the piece's first number up to its second."""
    keep_freed_memory()
    pilot, settings = from_recipe(given["recipe"])
    problem = with_line(pilot, Source("--test", given["test"]))[0]
    study = Study(problem.unimputed, Truth(*given["truth"]), given["fitted"])
    spec = problem.spec._replace(directives=tuple(x for x in problem.spec.directives if x.function.name != "filter"))
    settings = replace(settings, draws=settings.draws or _DRAWS // settings.chain_count)
    found: list[dict[str, Any]] = []
    interval, start = Interval(*given["interval"]), None
    for number in range(*piece):
        own = replace(settings, seed=seed_for(settings.seed, f"run {number}"))
        try:
            truth = study.simulated(Size(*given["size"]), rng := generator(own.seed, "study"))
            if draws := start and start.draws(truth, rng):
                found.append({"finding": list(finding(Evaluator(truth.bound, draws), truth, interval)), "doubts": ()})
                continue
            fit = run_method(prepare(spec, truth.bound.table, problem.constants, problem.bound.learnt), own)
            posterior, start = Evaluator(fit.bound, fit.draws), WarmStart.after(fit)
            found.append({"finding": list(finding(posterior, truth, interval)), "doubts": fit.doubts})
        except BcmError as error:
            found.append({"error": error.reason, "is_input": isinstance(error, InputError)})
    return found


def runs_in(piece: list[int], reply: Any) -> list[Any]:
    """Each is what it found, or its error."""
    if isinstance(reply, BcmError):
        return [reply] * (piece[1] - piece[0])
    return [(InputError if run["is_input"] else BcmError)(run["error"]) if "error" in run else run for run in reply]
