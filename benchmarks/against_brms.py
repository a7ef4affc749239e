"""`--sampler nuts` against brms's own program on the same engine: the least bulk ESS for each second of the process.

R writes the program and its data beforehand, which is not timed. brms keeps its default priors, and Stan its settings.
"""

import shlex
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.against_literal import ess_rate
from benchmarks.harness import PYTHON, Check, measure
from benchmarks.multilevel import fit_soundly, reference_models
from benchmarks.peers.r_environment import rscript
from benchmarks.random_multilevel import Mixed

PEERS = Path(__file__).parent / "peers"
MODELS = ("ticks", "verbagg", "maximal")
_SEEDS = (1, 2, 3)


def checks(folder: Path) -> Iterator[Check]:
    for model in (each for each in reference_models() if each.title in MODELS):
        family = {"binomial": "bernoulli"}.get(model.family, model.family)
        subprocess.run([rscript(), PEERS / "brms_program.R", model.data, model.formula, family], cwd=folder, check=True)
        ours, theirs = (statistics.median_low(run(model, folder, seed) for seed in _SEEDS) for run in (_bcm, _brms))
        detail = f"bcm {ours[1]}; brms {theirs[1]}"
        yield Check(f"{model.title}: ESS/s of NUTS over brms's program", ours[0] / theirs[0], at_least=3, detail=detail)


def _bcm(model: Mixed, folder: Path, seed: int) -> tuple[float, str]:
    """A fit with a warning counts for nothing."""
    usage, trouble = fit_soundly(model, folder, f"--sampler nuts --seed {seed}")
    rate = ess_rate(usage)
    return (0, trouble) if trouble else (rate, f"{rate * usage.seconds:,.0f} in {usage.seconds:.3g} s")


def _brms(_: Mixed, folder: Path, seed: int) -> tuple[float, str]:
    usage = measure(f"{PYTHON} {shlex.quote(str(PEERS / 'brms_on_stanli.py'))} {seed}", folder)
    ess, divergences = map(float, usage.output.split())
    return ess / usage.seconds, f"{ess:,.0f} in {usage.seconds:.3g} s, with {divergences:.0f} divergences"
