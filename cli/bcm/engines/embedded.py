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
from bcm.engines.stan_output import POINTS_AT_ONCE, by_parameter, gather_chains, mark_rejections, shapes_of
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
        self._shapes, self._gives_all = program.shapes, program.gives_all
        self._can_share = "reduce_sum" in program.code
        try:
            # Its warnings are about its own speed, which the user can do nothing about.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                self.model = stanli.Model(stan_code=program.code, data=stan_json(program.data).decode())
        except RuntimeError as error:
            raise EngineRefusal(f"the embedded engine cannot build this program: {error}") from error

    def gradients(self, points: Array) -> tuple[Array, Array]:
        densities, gradients = np.full(len(points), np.nan), np.empty(np.shape(points))
        for row, point in enumerate(points):
            with suppress(RuntimeError):
                densities[row], gradients[row] = self.model.log_prob_grad(point)
        return mark_rejections(densities, gradients)

    def optimize(self, start: Array) -> Array:
        point, density = start, -np.inf
        with suppress(RuntimeError):
            for _ in range(LEGS):
                leg = self.model.optimize(init=point, iter=ITERATIONS_PER_LEG)
                if not (np.isfinite(leg.unconstrained).all() and leg.lp > density + NEGLIGIBLE_GAIN):
                    break
                point, density = leg.unconstrained, leg.lp
        return point

    def sample(self, plan: SamplerPlan, progress: Progress) -> Chains:
        metric = None if plan.inverse_metric is None else symmetrised(plan.inverse_metric)
        tally = Tally(plan, progress)
        listening = _listener.set(tally.read)
        try:
            fit = self.model.sample(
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
        shapes = shapes_of(fit.names) if self._gives_all else self._shapes
        chains = gather_chains(shapes, fit.names, fit.draws(), lambda name: fit[name].reshape(-1, plan.draws))
        if any(np.isnan(chains.values[name]).any() for name in self._shapes):
            # An error in generated quantities blanks the parameters as well.
            raise EngineRefusal("the embedded engine returned draws that are not numbers")
        return chains

    def values_at(self, points: Array, seed: int) -> dict[str, Array]:
        """Each point starts a chain of one step, which is too short to move it."""
        still = {"warmup": 0, "samples": 1, "step_size": 1e-300, "max_depth": 1, "adapt_engaged": False, "refresh": 0}
        try:
            fits = [
                self.model.sample(chains=len(some), inits=some, seed=seed + at, parallel_chains=1, **still)
                for at, some in enumerate(np.array_split(points, 1 + len(points) // POINTS_AT_ONCE))
            ]
        except RuntimeError as error:
            raise BcmError(f"the program could not be run at the draws: {error}") from error
        names = fits[0].names
        return by_parameter(shapes_of(names), names, np.concatenate([fit.draws()[:, 0] for fit in fits]))

    def close(self) -> None:
        """It writes no files."""
