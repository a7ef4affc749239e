"""Called by record_brms.R: a few points of each Stan program in a folder, with all that it computes there."""

import json
import sys
from pathlib import Path

import stanli

for program in sorted(Path(sys.argv[1]).glob("*.stan")):
    model = stanli.Model(stan_code=program.read_text(), data=program.with_suffix(".data").read_text())
    fit = model.sample(chains=3, warmup=20, samples=1, max_depth=3, init_radius=0.5, refresh=0)
    program.with_suffix(".json").write_text(json.dumps({name: fit[name].ravel().tolist() for name in fit.names}))
