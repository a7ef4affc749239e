"""Comparing saved fits: which can be scored, and keeping their scores for the next time."""

import hashlib
import zipfile
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bcm.analysis.scoring.compare import Entry, Scorer
from bcm.analysis.scoring.scores import FEWEST_DRAWS, Observations, Scores, score
from bcm.errors import BcmError, InputError
from bcm.files import replacing
from bcm.inference.posterior import Fit
from bcm.version import __version__
from bcm.workflow.comparison import Comparison, Scoring
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.store.workspace import Saved, Workspace


def scorable(
    workspace: Workspace, open_fit: Callable[[str], Saved], entry: Callable[[str, Fit], Entry]
) -> tuple[list[Saved], list[Entry]]:
    """Every saved fit that can be scored. The others are named, with the reason."""
    fits, entries = [], []
    for name in workspace.names():
        try:
            saved = open_fit(str(workspace.root / name))
            if saved.fit.draw_count < FEWEST_DRAWS:
                raise InputError(f"{name} has too few draws to score, by {saved.fit.settings.method}")
            entries.append(entry(name, saved.fit))
        except InputError as error:
            workspace.say(f"{name} is left out: {error.reason}. {error.hint}".strip(), "warning")
        else:
            fits.append(saved)
    if not fits:
        raise InputError(
            f"there are no saved fits to compare in {workspace.root}", "fit some first, or name the models."
        )
    return fits, entries


def saved_comparison(fits: list[Saved], entries: list[Entry], scoring: Scoring, executor: Executor) -> Comparison:
    return Comparison(entries, scoring, executor, {saved.name: saved.origin for saved in fits}, cached_scorer(fits))


def cached_scorer(fits: list[Saved]) -> Scorer:
    folders = {id(saved.fit): saved.folder for saved in fits}

    def scorer(fit: Fit, observed: Observations, criterion: str) -> Scores:
        asked = (__version__, fit.problem.spec.source.text, observed.outcome, observed.conditional, criterion)
        # One parameter's draws tell fits apart. Those of a process are not made unless they are needed.
        simplest = min(fit.problem.model.parameters, key=lambda parameter: len(parameter.dims))
        digest = hashlib.sha256(repr(asked).encode() + fit.draws[simplest.name][..., -8:].tobytes())
        name = f".scores-{digest.hexdigest()[:24]}.npz"
        with (
            suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
            np.load(folders[id(fit)] / name) as kept,
        ):
            cautions, limit = tuple(kept["cautions"].tolist()), float(kept["k_limit"])
            return Scores(
                kept["elpd"], kept["penalty"], kept.get("pareto_k"), cautions, limit, bool(kept["is_corrected"])
            )
        scores = score(fit, observed, criterion)
        with (
            suppress(BcmError),
            replacing(folders[id(fit)] / name) as scratch,
            scratch.open("wb") as file,
        ):
            np.savez(file, **{key: value for key, value in scores._asdict().items() if value is not None})
        return scores

    return scorer
