"""How a fit was made and whether it can be trusted, in plain words."""

import numpy as np

from bcm.errors import counted
from bcm.inference.posterior import Fit
from bcm.inference.sampling.diagnosis import GOOD_ESS, GOOD_RHAT

_METHODS = {
    "laplace": (
        "The posterior is approximated by a Gaussian at its mode, as quap does, and {draws} were taken from that. "
        "This is close where the data is ample and no parameter is near a bound."
    ),
    "optimize": "Only the posterior mode was found, so nothing here shows how uncertain the parameters are.",
    "grid": "The posterior was computed at each point of a grid, and {draws} were taken from that.",
    "sample": "Stan's NUTS sampler took {draws}, in {chains}.",
}


def method_words(fit: Fit) -> str:
    words = _METHODS[fit.settings.method]
    if fit.settings.method == "sample" and not fit.sampler:
        words = "Metropolis jumps between the modes gave {draws}, in {chains}."
    elif "proposal" in fit.sampler:
        words = "Independence Metropolis took {draws}, in {chains}."
    elif "sweep" in fit.sampler:
        words = "The block sampler, which is exact MCMC for multilevel models, took {draws}, in {chains}."
    elif fit.is_nested:
        words = "For each of many values of the scales, a Gaussian stood in for the effects. They gave {draws}."
    return words.format(draws=counted(fit.draw_count, "draw"), chains=counted(fit.chain_count, "chain"))


def findings(fit: Fit) -> list[str]:
    """One for each of the sampler's checks."""
    known = {name: values for name, values in fit.convergence.items() if np.isfinite(values).all()}
    found = []
    if known:
        worst, scarcest = max(known, key=lambda name: known[name][2]), min(known, key=lambda name: known[name][0])
        rhat, ess = known[worst][2], known[scarcest][0]
        subject = "The chains" if fit.chain_count > 1 else "The two halves of the chain"
        found += [
            f"{subject} {'agree' if rhat <= GOOD_RHAT else 'do not fully agree'}: "
            f"the largest R-hat is {rhat:.3f}, for {worst}. Up to {GOOD_RHAT} is good.",
            f"There are {'enough' if ess >= GOOD_ESS else 'few'} effective draws: "
            f"the fewest are {ess:,.0f}, for {scarcest}. From {GOOD_ESS} up is good.",
        ]
    if "divergent" in fit.sampler:
        count = int(fit.sampler["divergent"].sum())
        missed = f"{counted(count, 'draw')} diverged, so the sampler may have missed a narrow part of the posterior."
        found.append(missed if count else "No draw diverged.")
    return found
