"""python with_stanli.py WORKLOAD DATA PROGRAM: a hand-written program on bcm's own engine, which needs no compile."""

import sys

import numpy as np
import stanli
from prepare import for_stan, reported_in

workload, path, program = sys.argv[1:]
fit = stanli.Model(program, for_stan(workload, path)).sample(refresh=0)
print(fit.summary())
variables = [name.partition("[")[0] for name in fit.names]
columns = [at for name in reported_in(workload) for at, variable in enumerate(variables) if variable == name]
np.save("draws.npy", fit.draws()[..., columns])
