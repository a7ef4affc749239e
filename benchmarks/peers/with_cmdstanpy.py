"""python with_cmdstanpy.py WORKLOAD DATA EXECUTABLE [dense]: a hand-written program, already compiled."""

import sys

import cmdstanpy
import numpy as np
from prepare import for_stan, reported_in

workload, path, executable, *variant = sys.argv[1:]
fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
    for_stan(workload, path), chains=4, show_progress=False, metric="dense_e" if variant else None
)
print(fit.summary())
names = reported_in(workload)
np.save("draws.npy", np.concatenate([fit.stan_variable(name).reshape(4, 1000, -1) for name in names], -1))
