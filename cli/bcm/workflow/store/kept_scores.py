"""The scores of saved fits, kept beside them for the next time."""

import hashlib
import zipfile
from contextlib import suppress

import numpy as np

from bcm.analysis.scoring.compare import Scorer
from bcm.analysis.scoring.scores import Observations, Scores, score
from bcm.errors import BcmError
from bcm.files import replacing
from bcm.inference.posterior import Fit
from bcm.version import __version__
from bcm.workflow.fitting import NamedFit


def keeping_scorer(fits: list[NamedFit]) -> Scorer:
    folders = {id(each.fit): each.folder for each in fits}

    def scorer(fit: Fit, observed: Observations, criterion: str) -> Scores:
        if not (folder := folders.get(id(fit))):
            return score(fit, observed, criterion)
        asked = (__version__, fit.problem.spec.source.text, observed.outcome, observed.conditional, criterion)
        # One parameter's draws tell fits apart. Those of a process are not made unless they are needed.
        simplest = min(fit.problem.model.parameters, key=lambda parameter: len(parameter.dims))
        digest = hashlib.sha256(repr(asked).encode() + fit.draws[simplest.name][..., -8:].tobytes())
        name = f".scores-{digest.hexdigest()[:24]}.npz"
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(folder / name) as kept:
            cautions, limit = tuple(kept["cautions"].tolist()), float(kept["k_limit"])
            return Scores(
                kept["elpd"], kept["penalty"], kept.get("pareto_k"), cautions, limit, bool(kept["is_corrected"])
            )
        scores = score(fit, observed, criterion)
        with suppress(BcmError), replacing(folder / name) as scratch, scratch.open("wb") as file:
            np.savez(file, **{key: value for key, value in scores._asdict().items() if value is not None})
        return scores

    return scorer
