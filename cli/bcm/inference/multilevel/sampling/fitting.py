"""`sample` by the block sampler: which models it takes, how long it runs, and when it gives up."""

import math
from dataclasses import replace

import numpy as np

from bcm.errors import counted
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.running import Run, named_draws, rough_convergence
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.diagnosis import GOOD_ESS, GOOD_RHAT, diagnose
from bcm.model.multilevel.form import Form
from bcm.numerics.arrays import Array
from bcm.progress import progress_bar

_FEWEST_DRAWS = 2000
"""Chosen: being nearly independent, these fix an interval as well as 4,000 of NUTS usually do."""
_FEWEST_SWEEPS = 200
"""Chosen: fewer say too little about how a chain mixes."""
_MOST_SWEEPS = 40
"""Times the first run's length. A chosen budget: chains that need more are poorly served by these proposals."""
_WORTH_RETUNING, _MOST_RETUNINGS = 3, 2
"""Measured: a run that is this many times too short teaches more than its draws are worth, the first two times."""
_MARGIN = 1.15
"""Chosen: on the ESS, which is itself an estimate, and on the length that a longer run is expected to need."""
_MOST_PRIOR_SHARE = 0.5
"""Of a coefficient's posterior precision. Chosen: a heavy-tailed prior with more could be hiding a second mode."""


class FellShort(Exception):
    """The block sampler ran, and its draws are not to be used."""


def sample_in_blocks(blank: Fit, form: Form) -> Fit:
    """Raises `Unsuited` if it cannot take the form."""
    settings = blank.settings
    layout, chains = Layout(form), settings.chain_count
    try:
        with np.errstate(all="ignore"), progress_bar("Sampling") as progress:
            run = Run(layout, chains, settings.draws_per_chain, generator(settings.seed, "sample"))
            first = sweeps = max(settings.draws or math.ceil(_FEWEST_DRAWS / min(chains, 4)), _FEWEST_SWEEPS)
            while True:
                run.advance(sweeps, progress)
                parts = run.parts()
                _require_weak_tails(form, layout.coefficients_at(np.concatenate(parts[-1]).swapaxes(0, 1)))
                if (shortfall := _shortfall(rough_convergence(parts), parts)) <= 1:
                    draws = named_draws(layout, parts)
                    diagnosis = diagnose(blank.bound, draws, chains)
                    measures = np.array([diagnosis.ess_bulk, diagnosis.ess_tail, diagnosis.rhat])[:, diagnosis.varies]
                    if (shortfall := _shortfall(measures, parts)) <= 1:
                        break
                if shortfall > _WORTH_RETUNING and run.warmup < _MOST_RETUNINGS * first and sweeps == first:
                    run.retune()
                    continue
                if sweeps * shortfall > _MOST_SWEEPS * first:
                    raise FellShort(f"its chains mixed too slowly, over {counted(sweeps, 'sweep')}")
                sweeps = math.ceil(sweeps * min(_MARGIN * shortfall, 2))
    except np.linalg.LinAlgError:
        raise FellShort("it found no Gaussian near the posterior") from None
    done = (
        f"{counted(chains, 'chain')} of {parts[0].shape[1]:,} by the block sampler, from {sweeps:,} sweeps "
        f"after a warm-up of {run.warmup}: least ESS {diagnosis.least_ess:.0f}, R-hat {diagnosis.worst_rhat:.3f}"
    )
    return replace(
        blank,
        draws=draws,
        convergence=diagnosis.by_element(),
        sampler={"sweep": np.tile(run.kept_sweeps(), (chains, 1))},
        history=(done,),
        doubts=diagnosis.doubts(),
        cautions=diagnosis.cautions(),
    )


def _shortfall(measures: Array, parts: list[Array]) -> float:
    """By what factor the run is too short. Few draws are held to less, since more sweeps would not add to them."""
    count = math.prod(parts[0].shape[:2])
    if np.isnan(measures).all() and parts[0].shape[1] < _FEWEST_SWEEPS:
        return 0
    shortness = max(1, _FEWEST_DRAWS / count)
    bulk, tail, rhat = measures
    needs = np.array([_MARGIN * GOOD_ESS / bulk, GOOD_ESS / tail, (rhat - 1) / (GOOD_RHAT - 1)])
    return float(np.nan_to_num(needs, nan=np.inf).max()) / shortness**1.5


def _require_weak_tails(form: Form, coefficients: Array) -> None:
    shares = form.coefficients.precision * coefficients.var(axis=0)
    if (shares[~form.coefficients.is_gaussian] > _MOST_PRIOR_SHARE).any():
        raise FellShort("a coefficient owes much to a prior that is not Gaussian")
