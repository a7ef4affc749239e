"""The engine that needs no compiler: stanli, an interpreter of Stan."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import numpy as np
import stanli

from bcm.engines.cores import threads_per_chain, usable_cores
from bcm.engines.interface import Chains, EngineRefusal, Program, SamplerPlan
from bcm.engines.stan_json import stan_json
from bcm.engines.stan_output import gather_chains, mark_rejections
from bcm.engines.tally import Tally
from bcm.errors import BcmError
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import symmetrised
from bcm.progress import Progress

# Ctrl-C is not heard during a call of the optimiser, so Stan's 2,000 iterations are run in legs.
LEGS = 8
ITERATIONS_PER_LEG = 250
NEGLIGIBLE_GAIN = 1e-6  # of log density: chosen, since Newton steps finish the search

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def _print_or_report(*words: Any, **options: Any) -> None:
    if listener := _listener.get():
        listener(" ".join(words))
    else:
        print(*words, **options)


# stanli reports progress only by printing. Redirecting sys.stdout would silence other threads too.
stanli.print = _print_or_report


class EmbeddedSession:
    version = f"stanli {stanli.__version__}"

    def __init__(self, program: Program) -> None:
        self._shapes = program.shapes
        self._can_share = "reduce_sum" in program.code
        try:
            # Its warnings are about its own speed, which the user can do nothing about.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                self._model = stanli.Model(stan_code=program.code, data=stan_json(program.data).decode())
        except RuntimeError as error:
            raise EngineRefusal(f"the embedded engine cannot build this program: {error}") from error

    def gradients(self, points: Array) -> tuple[Array, Array]:
        densities, gradients = np.full(len(points), np.nan), np.empty(np.shape(points))
        for row, point in enumerate(points):
            with suppress(RuntimeError):
                densities[row], gradients[row] = self._model.log_prob_grad(point)
        return mark_rejections(densities, gradients)

    def optimize(self, start: Array) -> Array:
        point, density = start, -np.inf
        with suppress(RuntimeError):
            for _ in range(LEGS):
                leg = self._model.optimize(init=point, iter=ITERATIONS_PER_LEG)
                if not (np.isfinite(leg.unconstrained).all() and leg.lp > density + NEGLIGIBLE_GAIN):
                    break
                point, density = leg.unconstrained, leg.lp
        return point

    def sample(self, plan: SamplerPlan, progress: Progress) -> Chains:
        metric = None if plan.inverse_metric is None else symmetrised(plan.inverse_metric)
        tally = Tally(plan, progress)
        listening = _listener.set(tally.read)
        try:
            fit = self._model.sample(
                chains=len(plan.starts),
                parallel_chains=min(len(plan.starts), usable_cores()),
                threads_per_chain=threads_per_chain(len(plan.starts)) if self._can_share else 1,
                inits=plan.starts,
                seed=plan.seed,
                warmup=plan.warmup,
                samples=plan.draws,
                delta=plan.adapt_delta,
                max_depth=plan.max_treedepth,
                metric="dense_e" if metric is not None and metric.ndim == 2 else "diag_e",
                inv_metric=metric,
                adapt_engaged=plan.warmup > 0,
                refresh=tally.refresh,
            )
        except RuntimeError as error:
            raise BcmError(f"sampling failed: {error}") from error
        finally:
            _listener.reset(listening)
        chains = gather_chains(self._shapes, fit.names, fit.draws(), lambda name: fit[name].reshape(-1, plan.draws))
        if any(np.isnan(values).any() for values in chains.values.values()):
            # An error in generated quantities blanks the parameters as well.
            raise EngineRefusal("the embedded engine returned draws that are not numbers")
        return chains

    def close(self) -> None:
        """It writes no files."""
