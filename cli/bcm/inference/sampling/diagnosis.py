"""Whether chains can be trusted, and whether they are worth running again."""

from typing import NamedTuple

import numpy as np

from bcm.errors import counted, listing
from bcm.inference.sampling.convergence import convergence
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.numerics.arrays import Array, row_blocks
from bcm.numerics.deferred import joined

GOOD_RHAT, WORST_RHAT = 1.01, 1.05  # Vehtari et al. (2021), and the looser limit of RStan's warning
GOOD_ESS, LEAST_ESS = 400, 100  # Vehtari et al. (2021), and the chosen size at which a mean is off by 0.1 sd
HOPELESS_RHAT = 1.5  # chosen: about that of four chains, of which one never meets the others
_STUCK_SHARE = 0.2  # chosen: most of one chain in four
MOST_DIVERGENT = 0.01  # chosen: fewer are a caution and not a doubt


class Diagnosis(NamedTuple):
    names: list[str]
    ess_bulk: Array
    ess_tail: Array
    rhat: Array
    varies: Array
    """False for constants, such as a correlation matrix's diagonal."""
    divergent: int
    saturated: int
    total: int
    unseen: tuple[str, ...] = ()
    """Signs of mass that the chains did not reach, or not in proportion."""

    @property
    def least_ess(self) -> float:
        return float(np.nan_to_num(self.ess_bulk[self.varies]).min(initial=np.inf))

    @property
    def worst_rhat(self) -> float:
        return float(np.nan_to_num(self.rhat[self.varies], nan=np.inf).max(initial=1))

    @property
    def shortfall(self) -> float:
        """How many times as long the chains would need to be, as R-hat's excess falls with their length.

        Short chains are held to less, since their length was asked for.
        """
        shortness = max(1, 10 * GOOD_ESS / self.total)  # short is under 4,000 draws, the default
        return max(GOOD_ESS / max(self.least_ess, 1e-9), (self.worst_rhat - 1) / (GOOD_RHAT - 1)) / shortness

    @property
    def mixes(self) -> bool:
        return self.shortfall <= 1

    @property
    def is_clean(self) -> bool:
        return self.mixes and not (self.divergent or self.unseen)

    @property
    def is_stuck(self) -> bool:
        """The chains are apart though a chain's worth of trajectories ran to their limit. Shorter steps are no cure."""
        return self.worst_rhat > HOPELESS_RHAT and self.saturated > _STUCK_SHARE * self.total

    @property
    def badness(self) -> tuple[bool, bool, bool, float]:
        return bool(self.doubts()), not self.mixes, self.divergent > 0, -self.least_ess / (1 + self.divergent)

    def by_element(self) -> dict[str, tuple[float, float, float]]:
        columns = zip(self.ess_bulk.tolist(), self.ess_tail.tolist(), self.rhat.tolist(), strict=True)
        return dict(zip(self.names, columns, strict=True))

    def summary(self) -> str:
        return f"least ESS {self.least_ess:.0f}, R-hat {self.worst_rhat:.3f}, {counted(self.divergent, 'divergence')}"

    def doubts(self) -> tuple[str, ...]:
        return self._beyond(WORST_RHAT, LEAST_ESS, MOST_DIVERGENT) + self.unseen

    def cautions(self) -> tuple[str, ...]:
        found = () if self.doubts() else self._beyond(GOOD_RHAT, GOOD_ESS, 0)
        if self.saturated > 0.05 * self.total:  # chosen: fewer cost little
            found += (f"{self.saturated:,} of {self.total:,} draws were cut short by --max-treedepth",)
        return found

    def _beyond(self, rhat: float, ess: float, divergent: float) -> tuple[str, ...]:
        found = []
        if self.worst_rhat > rhat:
            found.append(f"the chains disagree on {self._named(~(self.rhat <= rhat))}: R-hat is {self.worst_rhat:.3f}")
        if self.least_ess < ess:
            few = self._named(~(self.ess_bulk >= ess))
            found.append(f"there are only {self.least_ess:.0f} effective draws of {few}. Raise --draws")
        if self.divergent > divergent * self.total:
            found.append(f"{self.divergent:,} of {self.total:,} draws diverged. Narrower priors often help")
        return tuple(found)

    def _named(self, chosen: Array) -> str:
        return listing(np.array(self.names)[chosen & self.varies].tolist(), most=4)


def diagnose(bound: Bound, draws: Draws, chain_count: int, divergent: int = 0, saturated: int = 0) -> Diagnosis:
    """Imputed counts and categories are drawn exactly, and R-hat means nothing for one that is nearly constant."""
    model = bound.model
    discrete = {name for name, prior in model.priors.items() if prior.distribution.discrete}
    continuous = [name for name in model.reported if not model.parameters_of(model.ref(name)) & discrete]
    names, evaluate = [each for name in continuous for each in element_names(bound, name)], Evaluator(bound, draws)
    values = joined([evaluate.by_element(model.ref(name)) for name in continuous])
    return diagnose_elements(names, values, chain_count, divergent, saturated)


def diagnose_elements(names: list[str], values: Array, chain_count: int, divergent: int, saturated: int) -> Diagnosis:
    """`values` is as (element, draw)."""
    marks, measures = [], []
    for block in row_blocks(values):
        marks.append(np.ptp(block, axis=1) > 1e-14 * np.abs(block).max(axis=1))  # chosen: some 50 roundings
        measures.append(convergence(block.reshape(len(block), chain_count, -1)))
    varies = np.concatenate(marks)
    ess_bulk, ess_tail, rhat = np.where(varies, np.hstack(measures), np.nan)
    return Diagnosis(names, ess_bulk, ess_tail, rhat, varies | ~varies.any(), divergent, saturated, values.shape[1])
