"""The evidence of a model: the integral of its normalised density over its parameters.

The engines only show where the mass is. Every value that is summed comes from the NumPy density.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bcm.engines.interface import EngineRefusal
from bcm.inference.evidence.importance import BAD_WEIGHTS, importance_sample
from bcm.inference.evidence.integrand import FAIR_ERROR, Evidence, Inside, Integrand, Tamed, evenly_weighted
from bcm.inference.modes.newton import Mode
from bcm.inference.modes.search import judge, survey
from bcm.inference.posterior import Fit, generator
from bcm.inference.settings import Settings
from bcm.inference.target import open_target
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.density import log_density
from bcm.model.problem import Problem
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.rewrites import rewrite

Refit = Callable[[Problem, Settings], Fit]

EXACT = "exact"
_MOST_COORDINATES = 1500
"""For the search for modes, which needs dense Hessians."""
_FEWEST_DRAWS_PER_CHAIN = 500  # chosen: half are spent on shaping the bridge's proposal
_MOST_DRAWS, _MOST_DRAW_WORK = 100_000, 1e9  # chosen budgets


class Integrator(NamedTuple):
    """Integrates a fitted model, and those made from it."""

    fit: Fit
    refit: Refit

    def evidence(self, bound: Bound, purpose: str, inside: Inside | None = None, is_fitted: bool = False) -> Evidence:
        """`purpose` picks the stream of random numbers. If `is_fitted`, the fit's draws are from this posterior."""
        fit, rng = self.fit, generator(self.fit.settings.seed, f"evidence {purpose}")
        has_draws = is_fitted and fit.settings.method == "sample" and bool(fit.draws)
        known = fit if has_draws and fit.settings.draws_per_chain >= _FEWEST_DRAWS_PER_CHAIN else None
        integrand = Integrand(rewrite(bound, "laplace", fit.settings.literal or not bound.model.parameters), inside)
        if inside and not integrand.size:  # all was integrated out, and no draws are left to count
            integrand = Integrand(rewrite(bound, "laplace", literal=True), inside)
        if not integrand.size:
            log = float(log_density(integrand.rewritten.bound, {})[0])
            return Evidence(log, 0.0, EXACT, (), lambda: evenly_weighted(known or self._sample(bound)))
        modes, doubts = self._modes(bound, integrand)
        if not modes:
            return self._by_bridge(bound, known, integrand, rng)
        spaced = known and {name: x[..., :: 1 + known.draw_count // 500] for name, x in known.draws.items()}  # chosen
        tamed = integrand if modes[1:] else Tamed(integrand, modes[0].point, modes[0].curvature.root)
        found = importance_sample(tamed, modes, tamed.points(spaced) if spaced else None, rng)
        if BAD_WEIGHTS in found.doubts and not doubts:
            bridged = self._by_bridge(bound, known, integrand, rng)
            # Chains may all stay in one of several modes, so then they count only if they confirm the weights.
            agrees = abs(bridged.log - found.log) < min(3 * math.hypot(bridged.error, found.error), 0.05)
            if not modes[1:] or (agrees and not bridged.doubts):
                return bridged
        return found._replace(doubts=doubts + found.doubts)

    def _sample(self, bound: Bound, draws: int | None = None) -> Fit:
        return self.refit(self.fit.problem._replace(bound=bound), self._settings(bound, draws))

    def _settings(self, bound: Bound, draws: int | None = None) -> Settings:
        """The fit's, but for those that cannot carry over to another model or to sampling."""
        own = self.fit.settings
        unbounded = {p.name for p in bound.model.parameters if not (p.lower or p.upper or p.dims)}
        init = {name: value for name, value in own.init.items() if name in unbounded}
        return replace(own, method="sample", draws=draws, init=init)

    def _modes(self, bound: Bound, integrand: Integrand) -> tuple[list[Mode], tuple[str, ...]]:
        """There are none if they would not describe the mass."""
        if effects_without_a_mode(integrand.rewritten.bound.model) or integrand.size > _MOST_COORDINATES:
            return [], ()
        try:
            with open_target(integrand.rewritten, "embedded", bound) as target:
                found = survey(target, self._settings(integrand.rewritten.bound))
                modes = found.masses.modes
                if not found.is_complete:
                    return modes, (f"the search found {len(modes)} modes, and may have missed others",)
                return [] if any(judge(target, mode, []).doubts for mode in modes) else modes, ()
        except EngineRefusal:
            return [], ()

    def _by_bridge(self, bound: Bound, known: Fit | None, integrand: Integrand, rng: np.random.Generator) -> Evidence:
        from bcm.inference.evidence.bridge import bridge_sample

        fit = known or self._sample(bound)
        most = integrand.affordable(_MOST_DRAW_WORK, fit.draw_count, _MOST_DRAWS)
        while True:
            found = bridge_sample(integrand, fit, rng)
            # More draws also make a better proposal, so the error falls faster than their square root.
            wanted = min(fit.draw_count * np.clip((found.error / FAIR_ERROR) ** 1.3, 2, 6), most)
            is_hopeless = not math.isfinite(found.error) or (fit.doubts and fit is not known)
            if is_hopeless or found.error < 1.4 * FAIR_ERROR or wanted < 1.5 * fit.draw_count:  # chosen margins
                return found
            fit = self._sample(bound, math.ceil(wanted / fit.chain_count))
