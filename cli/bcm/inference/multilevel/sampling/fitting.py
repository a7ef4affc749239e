"""`sample` by the block sampler: which models it takes, how long it runs, and when it gives up."""

import math
from dataclasses import replace

import numpy as np

from bcm.errors import counted
from bcm.inference.multilevel.sampling.chains import FellShort, require_digits
from bcm.inference.multilevel.sampling.layout import Layout
from bcm.inference.multilevel.sampling.running import Run, named_draws, rough_convergence
from bcm.inference.multilevel.sampling.starting import has_far_mode
from bcm.inference.posterior import Fit, generator
from bcm.inference.sampling.diagnosis import GOOD_ESS, GOOD_RHAT, Diagnosis, diagnose
from bcm.model.evaluation.evaluate import Draws
from bcm.model.multilevel.form import Form
from bcm.numerics.arrays import Array
from bcm.progress import Progress, progress_bar

_FEWEST_DRAWS = 2000
"""Chosen: being nearly independent, these fix an interval as well as 4,000 of NUTS usually do."""
_FEWEST_SWEEPS = 200
"""Chosen: fewer say too little about how a chain mixes."""
_MOST_SWEEPS = 20_000
"""A chosen budget: chains that need so many more are poorly served by these proposals."""
_WORTH_RETUNING, _MOST_RETUNINGS, _RETUNED_SWEEPS = 3.5, 2, 500
"""Measured: a run that is so many times too short teaches more than its draws are worth, the first two times."""
_MOST_JOINT_ERROR = 6
"""Measured: beyond it, proposals for many coefficients at once are too seldom accepted to beat NUTS."""
_MARGIN = 1.15
"""Chosen: on the ESS, which is itself an estimate, and on the length that a longer run is expected to need."""
_MOST_PRIOR_SHARE = 0.5
"""Of a coefficient's posterior precision. Chosen: a heavy-tailed prior with more could be hiding a second mode."""


def sample_in_blocks(blank: Fit, form: Form, patience: float = math.inf) -> Fit:
    """Raises `Unsuited` if it cannot take the form, and `FellShort` if it needs over `patience` further sweeps."""
    settings = blank.settings
    layout, chains = Layout(form), settings.chain_count
    try:
        with np.errstate(all="ignore"), progress_bar("Sampling") as progress:
            run = Run(layout, chains, settings.draws_per_chain, generator(settings.seed, "sample"))
            if run.joint_error > _MOST_JOINT_ERROR:
                raise FellShort("the coefficients are too far from Gaussian")
            if has_far_mode(run.tuning.surrogate, run.tuning.proposals, [own[:, :1] for own in run.groups[0].effects]):
                raise FellShort("the scales have more than one mode")
            draws, diagnosis, chosen = _for_long_enough(run, blank, min(patience, _MOST_SWEEPS), progress)
    except np.linalg.LinAlgError:
        raise FellShort("it found no Gaussian near the posterior") from None
    done = (
        f"{counted(chains, 'chain')} of {len(chosen):,} by the block sampler, from {run.sweeps:,} sweeps "
        f"after a warm-up of {run.warmup:,}: least ESS {diagnosis.least_ess:.0f}, R-hat {diagnosis.worst_rhat:.3f}"
    )
    return replace(
        blank,
        draws=draws,
        convergence=diagnosis.by_element(),
        sampler={"sweep": np.tile(run.stride * chosen + 1, (chains, 1))},
        history=(done,),
        doubts=diagnosis.doubts(),
        cautions=diagnosis.cautions(),
    )


def _for_long_enough(run: Run, blank: Fit, patience: float, progress: Progress) -> tuple[Draws, Diagnosis, Array]:
    """The draws, their diagnosis, and which of the run's states they are."""
    settings, layout = blank.settings, run.layout
    first = sweeps = max(settings.draws or math.ceil(_FEWEST_DRAWS / min(run.chain_count, 4)), _FEWEST_SWEEPS)
    while True:
        run.advance(sweeps, progress)
        _require_weak_tails(layout.form, layout.coefficients_at(run.population()))
        require_digits(run.tuning.surrogate, run.groups[0])
        if (shortfall := _shortfall(*rough_convergence(run))) <= 1:
            count = run.state_count
            chosen = np.linspace(0, count - 1, min(count, settings.draws_per_chain)).round().astype(int)
            draws = layout.form.completed(named_draws(run, chosen), generator(settings.seed, "recover"))
            diagnosis = diagnose(blank.bound, draws, run.chain_count)
            shortfall = _shortfall(
                *np.array([diagnosis.ess_bulk, diagnosis.ess_tail, diagnosis.rhat])[:, diagnosis.varies]
            )
            if shortfall <= 1 or diagnosis.total < _FEWEST_DRAWS:  # more sweeps would not add to so few
                return draws, diagnosis, chosen
        if shortfall * sweeps > _WORTH_RETUNING * max(first, _RETUNED_SWEEPS) and run.retunings < _MOST_RETUNINGS:
            run.retune()
            sweeps = max(first, _RETUNED_SWEEPS)
        elif shortfall * sweeps > first + patience:
            raise FellShort(f"its chains mixed too slowly, over {counted(run.warmup + sweeps, 'sweep')}")
        else:
            sweeps = math.ceil(sweeps * min(_MARGIN * shortfall, 2))


def _shortfall(bulk: Array, tail: Array, rhat: Array) -> float:
    """By what factor the run is too short. R-hat's excess over 1 falls in proportion to the length."""
    needs = np.array([_MARGIN * GOOD_ESS / bulk, GOOD_ESS / tail, (rhat - 1) / (GOOD_RHAT - 1)])
    return float(np.nan_to_num(needs, nan=np.inf).max())


def _require_weak_tails(form: Form, coefficients: Array) -> None:
    shares = form.coefficients.precision * coefficients.var(axis=0)
    if (shares[~form.coefficients.is_gaussian] > _MOST_PRIOR_SHARE).any():
        raise FellShort("a coefficient owes much to a prior that is not Gaussian")
