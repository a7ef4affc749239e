"""python with_cmdstanpy.py WORKLOAD DATA EXECUTABLE [dense]: a hand-written program, already compiled."""

import sys

import cmdstanpy
import numpy as np
from prepare import PREPARE, reported_in

workload, path, executable, *variant = sys.argv[1:]
data = PREPARE[workload](path)
from_one = {"g", "missing"} | ({"y"} if workload == "trolley" else set())
data = {name: value + 1 if name in from_one else value for name, value in data.items()}
data |= {"N": len(data["y"]), "K": data["X"].shape[1] if "X" in data else 0, "M": len(data.get("missing", ()))}
fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
    data, chains=4, show_progress=False, metric="dense_e" if variant else None
)
print(fit.summary())
names = reported_in(workload)
np.save("draws.npy", np.concatenate([fit.stan_variable(name).reshape(4, 1000, -1) for name in names], -1))
