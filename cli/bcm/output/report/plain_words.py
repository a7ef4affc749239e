"""How a fit was made and whether it can be trusted, in plain words."""

from typing import NamedTuple

import numpy as np

from bcm.errors import counted
from bcm.inference.posterior import Fit, Sampler
from bcm.inference.sampling.diagnosis import GOOD_ESS, GOOD_RHAT
from bcm.model.queries.components import by_name
from bcm.model.queries.hierarchy import effects_without_a_mode
from bcm.output.report import references as works


class Algorithm(NamedTuple):
    name: str
    """It completes "fitted by ..."."""
    works: tuple[works.Work, ...]
    remark: str = ""


_SAMPLERS = {
    Sampler.BLOCKS: Algorithm(
        "its block sampler, an exact Metropolis-within-Gibbs sampler for multilevel models",
        (works.METROPOLIS, works.MULTIPLE_TRY),
    ),
    Sampler.INDEPENDENCE: Algorithm("an independence Metropolis sampler", (works.METROPOLIS,)),
    Sampler.JUMPS: Algorithm("a Metropolis sampler that jumps between the modes", (works.METROPOLIS,)),
    Sampler.NUTS: Algorithm("Stan's No-U-Turn sampler, NUTS", (works.NUTS, works.STAN)),
}


def algorithm(fit: Fit) -> Algorithm:
    """The one that gave the draws, which need not be the first that was tried."""
    if fit.sampled_by:
        return _SAMPLERS[fit.sampled_by]
    method = fit.settings.method
    # The methods that seek a mode refuse such effects unless they are integrated out.
    without = ", with the pooled effects integrated out" * bool(effects_without_a_mode(fit.bound.model))
    if method == "optimize":
        return Algorithm(
            f"finding the posterior mode{without}", (), "Nothing here shows how uncertain the parameters are."
        )
    if method == "grid":
        return Algorithm("computing the posterior at each point of a grid", ())
    if fit.is_nested:
        remark = "For each of many values of the scales, a Gaussian stood in for the effects."
        return Algorithm("a nested Laplace approximation", (works.NESTED_LAPLACE,), remark)
    name = f"a Gaussian (Laplace) approximation at the posterior mode{without}"
    if fit.moments and not fit.moments.gives_intervals:
        return Algorithm(f"{name}, and intervals from the posterior itself", (works.TEXTBOOK,), "It crosses a bound.")
    remark = "This is what quap does. It is close where the data is ample and no parameter is near a bound."
    return Algorithm(name, (works.TEXTBOOK,), remark)


def method_words(fit: Fit) -> str:
    used, chains = algorithm(fit), f", in {counted(fit.chain_count, 'chain')}" * (fit.settings.method == "sample")
    draws = f" That gave {counted(fit.draw_count, 'draw')}{chains}." * (fit.draw_count > 1)
    return f"bcm fitted this by {used.name}.{draws} {used.remark}".strip()


def measured(fit: Fit) -> dict[str, tuple[float, float, float]]:
    """The convergence of all but the constants, which have none."""
    return {name: values for name, values in fit.convergence.items() if np.isfinite(values).all()}


def findings(fit: Fit) -> list[str]:
    """One for each of the sampler's checks."""
    known, found = measured(fit), []
    if known:
        worst, scarcest = max(known, key=lambda name: known[name][2]), min(known, key=lambda name: known[name][0])
        rhat, ess = known[worst][2], known[scarcest][0]
        subject = "The chains" if fit.chain_count > 1 else "The two halves of the chain"
        found += [
            f"{subject} {'agree' if rhat <= GOOD_RHAT else 'do not fully agree'}: "
            f"the largest R-hat is {rhat:.3f}, for {by_name(fit.bound, worst)}. Up to {GOOD_RHAT} is good.",
            f"There are {'enough' if ess >= GOOD_ESS else 'few'} effective draws: "
            f"the fewest are {ess:,.0f}, for {by_name(fit.bound, scarcest)}. From {GOOD_ESS} up is good.",
        ]
    if "divergent" in fit.sampler:
        count = int(fit.sampler["divergent"].sum())
        missed = f"{counted(count, 'draw')} diverged, so the sampler may have missed a narrow part of the posterior."
        found.append(missed if count else "No draw diverged.")
    return found
