"""`python brms_on_stanli.py SEED` samples brms.stan, and prints its least bulk ESS and its number of divergences."""

import sys
from pathlib import Path

import numpy as np
import stanli

from bcm.inference.sampling.convergence import convergence

REPORTED = ("b[", "b_Intercept", "sd_", "cor_", "r_", "sigma")

model = stanli.Model(stan_code=Path("brms.stan").read_text(), data=Path("brms.json").read_text())
fit = model.sample(seed=int(sys.argv[1]), refresh=0)
columns = [at for at, name in enumerate(fit.names) if name.startswith(REPORTED)]
print(np.nanmin(convergence(np.moveaxis(fit.draws()[..., columns], -1, 0))[0]), fit["divergent__"].sum())
