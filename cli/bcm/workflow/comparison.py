"""Comparing fits by any criterion, with exact refits and weights as asked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bcm.analysis.result import Result
from bcm.analysis.scoring import compare as ranking
from bcm.analysis.scoring.compare import Entry
from bcm.analysis.scoring.folds import deal
from bcm.analysis.scoring.same_rows import dealt_along_time, times_of
from bcm.analysis.scoring.scores import UNCORRECTED, Observations, Scores
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.model.binding.feedback import lagged_outcomes
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.nodes import Data
from bcm.numerics.arrays import Array
from bcm.workflow.holding_out import HeldOut, refit_without
from bcm.workflow.labels import label_columns
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.provenance import NamedFit
from bcm.workflow.scoring import Scoring
from bcm.workflow.store.kept_scores import keeping_scorer

_STRETCHES = 4
"""Of the later rows, each of which starts from a fit of its own. Chosen, to give workers a share each."""


class Comparison:
    """The scores of fits, in groups that score the same observations. Making one does the work."""

    def __init__(self, fits: list[NamedFit], entries: list[Entry], scoring: Scoring, executor: Executor) -> None:
        self.entries, self.scoring, self.scorer = entries, scoring, keeping_scorer(fits)
        self.origins = {each.name: each.origin for each in fits}
        self.groups = ranking.grouped(entries)
        self.is_future, self.is_kfold = scoring.criterion == "future", scoring.criterion in ("kfold", "future")
        self.how_dealt = f" by {scoring.fold_by}" if scoring.fold_by else ""
        at_once = "waic" if self.is_kfold else scoring.criterion  # k-fold takes its fit in sample from WAIC
        self.scores = {each.name: self.scorer(each.fit, each.observed, at_once) for each in entries}
        for group in self.groups:
            self.scores |= ranking.treated_alike(group, self.scores)
        self.doubts: list[str] = []
        self.folds: dict[str, Array] = {}
        """For each observation of each fit, the refit that holds it out, or -1."""
        if self.is_kfold:
            for group in self.groups:
                self.folds |= dict.fromkeys((each.name for each in group), self._dealt(group))
        elif scoring.refit:
            for name, scores in self.scores.items():
                self.folds[name] = np.where(scores.has_bad_k, np.cumsum(scores.has_bad_k), 0) - 1
        if self.folds:
            self._refit(executor)

    def table(self) -> Result:
        stacking = self.scoring.weights == "stacking"
        result = self._finished(ranking.compare(self.groups, self._shown_as, self._scorer, self._label, stacking))
        columns, names = dict(result.columns), result.columns["model"].tolist()
        if self.scoring.refit:
            columns["n_refit"] = np.array([np.sum(self.folds[name] >= 0) for name in names])
        if self.is_kfold and not self.is_future:
            columns["folds"] = np.array([self.folds[name].max() + 1 for name in names])
        return replace(result, columns=columns)

    def pointwise(self, labels: Sequence[str] = ()) -> Result:
        ranking.require_same_observations(self.entries)
        first = self.entries[0]
        cells = label_columns(first.fit, self.origins.get(first.name), labels) if labels else {}
        result = self._finished(ranking.pointwise(self.entries, self._shown_as, cells, self._scorer, self._label))
        if not self.folds:
            return result
        folds = np.concatenate([self.folds[each.name] for each in self.entries])
        name, values = ("fold", folds + 1) if self.is_kfold else ("refitted", folds >= 0)
        cautions = tuple(f"{model}: {text}" for model, scores in self.scores.items() for text in scores.cautions)
        return replace(result, columns=result.columns | {name + "_" * (name in labels): values}, cautions=cautions)

    @property
    def _shown_as(self) -> str:
        """K-fold scores are laid out as those of PSIS, which approximates them."""
        return "psis" if self.is_kfold else self.scoring.criterion

    def _scorer(self, fit: Fit, observed: Observations, criterion: str) -> Scores:
        if criterion != self._shown_as:
            return self.scorer(fit, observed, criterion)
        return next(self.scores[each.name] for each in self.entries if each.observed is observed)

    @property
    def _label(self) -> str:
        if not self.is_kfold:
            return "PSIS with exact refits" * self.scoring.refit
        counts = {int(folds.max()) + 1 for folds in self.folds.values()}
        if self.is_future:
            return "prediction of the later half from the past"
        return f"{counts.pop() if len(counts) == 1 else 'K'}-fold cross-validation{self.how_dealt}"

    def _finished(self, result: Result) -> Result:
        of_psis = ("max_k", "n_bad_k", "pareto_k", "waic_penalty") * self.is_kfold
        columns = {name: values for name, values in result.columns.items() if name not in of_psis}
        return replace(result, columns=columns, doubts=(*result.doubts, *self.doubts))

    def _dealt(self, group: list[Entry]) -> Array:
        seed = min(each.fit.settings.seed for each in group)
        if self.is_future:
            ranks = np.unique(times_of(group[0], group)[group[0].observed.counted], return_inverse=True)[1]
            return np.asarray(ranks * min(_STRETCHES, ranks.max() + 1) // (ranks.max() + 1))
        lagged = (
            each for each in group if each.observed.factors[0].dims == (ROWS,) and lagged_outcomes(each.fit.bound)
        )
        if self.scoring.fold_by is None and (first := next(lagged, None)):
            folds, words = dealt_along_time(first, self.scoring.folds, seed)
            self.how_dealt = f" {words}"
            return folds
        by = (
            None
            if self.scoring.fold_by is None
            else (self.scoring.fold_by, self._grouping(self.scoring.fold_by, group))
        )
        return deal(group[0].observed.rows, self.scoring.folds, seed, by)

    def _grouping(self, name: str, group: list[Entry]) -> Array:
        """A value that one of the specs names, or else a column of the data."""
        first = group[0]
        if any(each.observed.factors[0].dims != (ROWS,) for each in group):
            raise InputError(f"--by groups the rows of a table, and {first.observed.outcome} is not one of its columns")
        for each in group:
            node = each.fit.problem.model.nodes.get(name)
            if isinstance(node, Data) and node.dims == (ROWS,):
                return each.fit.bound.value(node.expr)[each.observed.counted]
        return label_columns(first.fit, self.origins.get(first.name), [name])[name][first.observed.rows - 1]

    def _refit(self, executor: Executor) -> None:
        plans = [
            (each, [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)])
            for each in self.entries
            for folds in [self.folds[each.name]]
        ]
        # PSIS holds the summaries fixed, so the terms that stand in for its own do too.
        groups = {each.name: group for group in self.groups for each in group}
        times = [times_of(each, groups[each.name]) for each in self.entries if self.is_future]
        found = refit_without(
            plans, self.is_kfold, executor, "Cross-validating" if self.is_kfold else "Refitting", times
        )
        refits = {each.name: held_out for each, held_out in zip(self.entries, found, strict=True)}
        for group in self.groups:
            # Quadratic approximations are all corrected or none is, lest that alone decide their order.
            if self.is_kfold:
                corrected = all(refits[each.name].can_be_corrected for each in group)
            else:
                corrected = all(self.scores[each.name].is_corrected for each in group)
            for each in group:
                self._take(each, refits[each.name], corrected)

    def _take(self, entry: Entry, refits: HeldOut, corrected: bool) -> None:
        name, old = entry.name, self.scores[entry.name]
        elpd, cautions, doubts = refits.scores(corrected)
        pareto_k = np.full(len(elpd), np.nan)
        if old.pareto_k is not None:
            is_kept = np.isnan(elpd)
            elpd, pareto_k = np.where(is_kept, old.elpd, elpd), np.where(is_kept, old.pareto_k, np.nan)
            self.folds[name] = np.where(is_kept, -1, self.folds[name])
            cautions += old.cautions
            cautions += ("some refits could not be corrected. Use --method sample",) * (
                corrected > refits.can_be_corrected
            )
        elif not corrected and entry.fit.settings.method == "laplace":
            cautions += (UNCORRECTED,)
        self.scores[name] = Scores(elpd, old.elpd + old.penalty - elpd, pareto_k, cautions, old.k_limit)
        self.doubts += [f"{name}: {doubt}" for doubt in doubts]
