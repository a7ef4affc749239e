"""The scores of saved fits, kept beside them for the next time."""

import hashlib
from contextlib import suppress

from bcm.analysis.scoring.compare import Scorer
from bcm.analysis.scoring.scores import Observations, Scores, score
from bcm.errors import BcmError
from bcm.files import replacing
from bcm.inference.posterior import Fit
from bcm.inference.programs.fitted import ProgramFit
from bcm.version import __version__
from bcm.workflow.provenance import NamedFit
from bcm.workflow.store.packing import DAMAGE, read_packed, write_packed


def keeping_scorer(fits: list[NamedFit]) -> Scorer:
    folders = {id(each.fit): each.folder for each in fits}

    def scorer(fit: Fit, observed: Observations, criterion: str) -> Scores:
        if isinstance(fit, ProgramFit) or not (folder := folders.get(id(fit))):
            return score(fit, observed, criterion)
        asked = (__version__, fit.problem.spec.source.text, observed.outcome, observed.conditional, criterion)
        # One parameter's draws tell fits apart. Those of a process are not made unless they are needed.
        simplest = min(fit.problem.model.parameters, key=lambda parameter: len(parameter.dims))
        digest = hashlib.sha256(repr(asked).encode() + fit.draws[simplest.name][..., -8:].tobytes())
        digest.update(observed.counted.tobytes())
        name = f".scores-{digest.hexdigest()[:24]}.npz"
        with suppress(*DAMAGE):
            kept = Scores(**read_packed(folder / name))
            return kept._replace(cautions=tuple(kept.cautions))
        scores = score(fit, observed, criterion)
        with suppress(BcmError), replacing(folder / name) as scratch:
            write_packed(scores._asdict(), scratch)
        return scores

    return scorer
