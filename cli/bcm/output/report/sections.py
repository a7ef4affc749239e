"""What a report says. A part that cannot be made gives its reason, and the rest goes on."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from bcm.analysis.causal.effect_table import effect_table
from bcm.analysis.causal.effects import Effect, EffectOptions, default_terms
from bcm.analysis.explained.r_squared import r_squared
from bcm.analysis.explained.shares import has_factors, variance_shares
from bcm.analysis.panels.variables import spatial_pairs
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.result import Result
from bcm.analysis.scoring import compare as comparing
from bcm.analysis.scoring.same_rows import aligned
from bcm.analysis.scoring.scores import observations
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import precis
from bcm.errors import InputError, listing
from bcm.inference.methods import draw_prior
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.notation import written
from bcm.model.queries.gaussian_processes import processes
from bcm.output.plots.basis import spline_terms
from bcm.output.plots.choosing import curve_kind, has_curves, has_series, outcome_kind
from bcm.output.plots.job import Aids
from bcm.output.plots.kinds import Plot, plot
from bcm.output.plots.request import Request
from bcm.output.plots.style import rendered
from bcm.output.report import plain_words
from bcm.output.report.columns import columns_in_use
from bcm.output.report.document import Block, Report, Section, table_block
from bcm.output.report.mathematics import data_lines, model_lines
from bcm.output.report.methods import Methods

_PRIOR_DRAWS, _PRIOR_DRAWS_OF_A_PROCESS = 1000, 60
"""Budgets. Each draw of a process has a matrix of its own to factorise."""
_PRIOR_CELLS, _FEWEST_PRIOR_DRAWS = 8_000_000, 200
"""Budgets. The prior has fewer draws, down to so many, where parameters times draws would be more."""

_EFFECT_CELLS, _FEWEST_DRAWS = 500_000_000, 400
"""Budgets. Draws are thinned, down to so many, where rows times draws times predictors would be more."""
Part = Callable[[], Iterator[Block]]


class Reported(NamedTuple):
    """A fit, and what it does not know of its own making."""

    fit: Fit
    spec: str
    sources: Sequence[str]
    """A sentence for each file of data."""
    command: str
    versions: Sequence[str]
    aids: Aids


def report(subjects: Mapping[str, Reported], interval: Interval, scenario: Scenario) -> Report:
    made = _composed(subjects, interval, scenario)
    tables = (block.table for section in made.sections for block in section.blocks if block.table)
    own = tuple(table.own_doubt for table in tables if table.own_doubt)
    return made._replace(verdict=replace(made.verdict, doubts=made.verdict.doubts + own))


def _composed(subjects: Mapping[str, Reported], interval: Interval, scenario: Scenario) -> Report:
    several = len(subjects) > 1
    doubts, cautions = (
        tuple(f"{name}: " * several + text for name, each in subjects.items() for text in getattr(each.fit, kind))
        for kind in ("doubts", "cautions")
    )
    verdict, lead = Result("", {}, cautions=cautions, doubts=doubts), [Block("doubt", doubt) for doubt in doubts]
    if not several:
        ((name, subject),) = subjects.items()
        chapter = _Chapter(name, subject, interval, scenario)
        return Report(chapter.title, [*lead, chapter.summary()], chapter.sections(), verdict)
    sections = [_section("Comparison", lambda: _comparison(subjects))]
    for number, (name, subject) in enumerate(subjects.items(), start=1):
        chapter = _Chapter(name, subject, interval, scenario, f"{number}-")
        heading = name if chapter.title == name else f"{name}: {chapter.title}"
        sections.append(Section(heading, [*(Block("doubt", doubt) for doubt in subject.fit.doubts), chapter.summary()]))
        sections += [section._replace(depth=3) for section in chapter.sections()]
    return Report(listing(list(subjects)), lead, sections, verdict)


def _section(title: str, *parts: Part) -> Section:
    blocks: list[Block] = []
    for part in parts:
        try:
            for block in part():
                blocks.append(block)  # those before a refusal are kept
        except InputError as refusal:
            if (absent := Block("absent", refusal.message)) not in blocks:
                blocks.append(absent)
    return Section(title, blocks)


def _picture(name: str, fits: Mapping[str, Fit], request: Request, aids: Aids) -> Block:
    return _shown(name, plot(fits, request, aids, bare=True))


def _shown(name: str, drawn: Plot) -> Block:
    return Block("picture", drawn.verdict.caption, name, png=rendered(drawn.figure))


def _score_table(table: Result, *dropped: str) -> Iterator[Block]:
    kept = {
        name: values for name, values in table.columns.items() if name not in ("outcome", "rows", "group", *dropped)
    }
    yield table_block(replace(table, columns=kept))
    yield from (Block("caution", caution) for caution in table.cautions)


def _comparison(subjects: Mapping[str, Reported]) -> Iterator[Block]:
    aids, entries = next(iter(subjects.values())).aids, []
    for name, subject in subjects.items():
        try:
            entry = comparing.entry(name, subject.fit)
            aids.scorer(entry.fit, entry.observed, "psis")
            entries.append(entry)
        except InputError as refusal:
            yield Block("absent", f"{name}: {refusal.reason}")
    groups = comparing.grouped(aligned(entries))
    if len(groups) > 1:
        reason = comparing.difference(groups[0][0], groups[1][0])
        yield Block("text", f"Only models of the same observations can be compared: {reason}.")
    for number, group in enumerate((group for group in groups if len(group) > 1), start=1):
        table = comparing.compare([group], scorer=aids.scorer)
        (best, second, *_), delta, error = (table.columns[name] for name in ("model", "delta", "delta_se"))
        size = "more" if delta[1] > 2 * error[1] else "less"
        yield Block(
            "text",
            f"{best} is expected to predict new rows of {group[0].observed.outcome} best. It leads {second} by "
            f"{delta[1]:.1f}, which is {size} than twice the standard error of that difference, {error[1]:.1f}.",
        )
        yield from _score_table(table)
        yield _picture(f"compare-{number}", {each.name: each.fit for each in group}, Request("compare"), aids)


class _Chapter:
    def __init__(self, name: str, subject: Reported, interval: Interval, scenario: Scenario, prefix: str = "") -> None:
        self.scenario = scenario
        self.name, self.subject, self.interval, self.prefix = name, subject, interval, prefix
        self.fit, self.model = subject.fit, subject.fit.problem.unimputed.model
        self.customary = outcome_kind(self.fit)
        self.title = self.model.title or name

    def summary(self) -> Block:
        return Block("text", f"{self.name}: {self.fit.problem.roles()}; by {self.fit.settings.method}.")

    def sections(self) -> list[Section]:
        return [
            _section("Model", self._mathematics),
            _section("Data", self._data),
            _section("Prior check", self._prior_check),
            _section("Estimates", self._estimates, self._customary, self._effects, self._average_effects),
            _section("Variance explained", self._r_squared, self._shares),
            _section("Diagnostics", self._diagnostics),
            _section("Posterior check", self._posterior_check),
            scores := _section("Out of sample", *self._scores()),
            _section("Methods", partial(self._methods, [block.table for block in scores.blocks if block.table])),
            _section("Reproducing this", self._reproduction),
        ]

    def _picture(self, name: str, kind: str, fit: Fit | None = None, **options: Any) -> Block:
        aids = self.subject.aids if kind in ("pareto", "forest") else self.subject.aids._replace(labels=None)
        if kind not in ("trace", "pareto", "map"):
            options["interval"] = self.interval
        if kind in ("link", "sim", "map"):
            options["scenario"] = self.scenario
        return _picture(self.prefix + name, {self.name: fit or self.fit}, Request(kind, **options), aids)

    def _mathematics(self) -> Iterator[Block]:
        yield Block("math", lines=model_lines(self.model))
        if derived := data_lines(self.model):
            yield Block("text", "where")
            yield Block("math", lines=derived)

    def _data(self) -> Iterator[Block]:
        bound, table = self.fit.problem.unimputed, self.fit.bound.table
        yield from (Block("text", source) for source in self.subject.sources or ["The data is written in the spec."])
        if self.model.filters:
            conditions = listing([written(condition) for condition in self.model.filters], 20)
            yield Block("text", f"{bound.size(ROWS):,} of {table.row_count:,} rows are used: those where {conditions}.")
        if summary := columns_in_use(bound, self.interval):
            yield table_block(summary)
        yield from (Block("text", f"Note: {note}.") for note in self.fit.problem.notes())

    def _prior_check(self) -> Iterator[Block]:
        count = _PRIOR_DRAWS_OF_A_PROCESS if processes(self.model) else _PRIOR_DRAWS
        count = min(count, max(_FEWEST_PRIOR_DRAWS, _PRIOR_CELLS // max(1, Coordinates(self.fit.bound).size)))
        prior = draw_prior(self.fit.problem, Settings(seed=self.fit.settings.seed, draws=count))
        yield Block("text", "What the model expects before it sees the outcome.")
        if has_series(prior):
            yield self._picture("prior", "series", prior)
        elif has_curves(prior) and self.customary != "forest":
            yield self._picture("prior", curve_kind(prior), prior)
        yield self._picture("prior-check", "check", prior)

    def _estimates(self) -> Iterator[Block]:
        yield table_block(precis(self.fit, self.interval))
        yield self._picture("precis", "precis")

    def _r_squared(self) -> Iterator[Block]:
        yield table_block(table := r_squared(self.fit, self.interval))
        yield from (Block("caution", text) for text in table.cautions if text not in self.fit.cautions)

    def _shares(self) -> Iterator[Block]:
        if has_factors(self.fit):
            yield table_block(variance_shares(self.fit, self.interval))

    def _customary(self) -> Iterator[Block]:
        for kind in {"survival": ["survival", "hazard"], "forest": ["forest"]}.get(self.customary or "", []):
            yield self._picture(kind, kind)

    def _effects(self) -> Iterator[Block]:
        if has_series(self.fit):
            yield self._picture("series", "series")
        if has_curves(self.fit) and self.customary != "forest":
            yield self._picture("effects", curve_kind(self.fit))
        if spatial_pairs(self.model):
            yield self._picture("map", "map")
        if spline_terms(self.model):
            yield self._picture("basis", "basis")

    def _average_effects(self) -> Iterator[Block]:
        if self.customary == "forest" or not (terms := list(default_terms(self.fit))):
            return
        cells = self.fit.draw_count * self.fit.bound.size(ROWS) * len(terms)
        step = min(math.ceil(cells / _EFFECT_CELLS), max(self.fit.draw_count // _FEWEST_DRAWS, 1))
        fit = replace(self.fit, draws={name: values[..., ::step] for name, values in self.fit.draws.items()})
        scenario = Scenario(population=self.scenario.population, marginal=self.scenario.marginal)
        table = effect_table([Effect(fit, term, scenario, EffectOptions()) for term in terms], self.interval)
        caveat = " Each is given the other predictors, which need not make it a causal effect."
        yield table_block(replace(table, caption=table.caption + caveat))

    def _diagnostics(self) -> Iterator[Block]:
        fit = self.fit
        yield from (Block("doubt", doubt) for doubt in fit.doubts)
        yield from (Block("caution", caution) for caution in fit.cautions)
        all_clear = " None of bcm's checks found a problem." * (not fit.doubts and not fit.cautions)
        yield Block("text", plain_words.method_words(fit) + all_clear)
        if items := [*plain_words.findings(fit), *(f"From the log of the fit: {step}." for step in fit.history)]:
            yield Block("list", items=items)
        if fit.settings.method == "sample":
            yield self._picture("trace", "trace")

    def _posterior_check(self) -> Iterator[Block]:
        drawn = plot({self.name: self.fit}, Request("check", interval=self.interval), bare=True)
        yield from (Block("text", finding) for finding in drawn.findings)
        yield from (Block("caution", text) for text in drawn.verdict.cautions if text not in self.fit.cautions)
        yield _shown(self.prefix + "check", drawn)

    def _scores(self) -> list[Part]:
        """Where no outcome is the one to score, each is."""
        with suppress(InputError):
            if len(observations(self.fit).lines) == 1:
                return [partial(self._score, None, "pareto")]
        names = dict.fromkeys(factor.shown for factor in self.model.likelihoods)
        return [partial(self._score, name, f"pareto-{at}") for at, name in enumerate(names, start=1)]

    def _score(self, outcome: str | None, picture: str) -> Iterator[Block]:
        entry = comparing.entry(self.name, self.fit, outcome)
        table = comparing.compare([[entry]], scorer=self.subject.aids.scorer)
        caption = (
            f"score is the PSIS deviance of {entry.observed.outcome}, so lower is better. "
            "penalty is the effective number of parameters."
        )
        yield from _score_table(replace(table, caption=caption), "delta", "delta_se", "weight")
        yield self._picture(picture, "pareto", outcome=outcome)

    def _methods(self, scores: list[Result]) -> Iterator[Block]:
        methods = Methods(self.fit, self.interval, self.subject.versions[0], scores)
        yield Block("text", methods.paragraph)
        if methods.references:
            yield Block("list", items=methods.references)

    def _reproduction(self) -> Iterator[Block]:
        yield Block("code", self.subject.command, "sh")
        yield Block("text", f"With {listing(self.subject.versions)}, from this spec:")
        yield Block("code", self.subject.spec.strip(), "r")
