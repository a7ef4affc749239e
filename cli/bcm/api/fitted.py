"""What `bcm.fit` returns."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.analysis.summaries.intervals import Interval
from bcm.api.conversions import (
    Given,
    Names,
    Terms,
    effects,
    executor_in,
    framed,
    framing_in,
    interval_in,
    listed,
    predicted,
    require_used,
    warn,
)
from bcm.choices import DEFAULT_RUNS
from bcm.inference.posterior import Fit
from bcm.output.tables import as_html, as_terminal
from bcm.workflow.in_memory import AtHand
from bcm.workflow.provenance import NamedFit, Provenance
from bcm.workflow.tasks import at_hand, summarising

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Fitted:
    """A fitted model, or draws from a prior.

    `link`, `sim` and `contrast` predict at the fitted rows unless given `at={"x": [0, 1]}` or `newdata=`. They also
    take the other options of their commands, such as `do`, `average`, `by`, `population`, `prob` and `per_draw`.
    """

    def __init__(self, fit: Fit, origin: Provenance | None = None, name: str = "model") -> None:
        self.fit, self.origin, self.name = fit, origin, name

    def __repr__(self) -> str:
        doubts = "".join(f"Not to be trusted: {doubt}.\n" for doubt in self.fit.doubts)
        table = summarising.precis(self._model, ["precis"], (), Interval())["precis"]
        return f"{self.fit.roles()}\n{as_terminal(table)}{doubts}".rstrip()

    def _repr_html_(self) -> str:
        return as_html(summarising.precis(self._model, ["precis"], (), Interval())["precis"], self.fit.roles())

    @property
    def stan(self) -> str:
        return self.fit.program

    @property
    def doubts(self) -> tuple[str, ...]:
        """Reasons not to trust the fit, for which the command line exits with 3."""
        return self.fit.doubts

    @property
    def _model(self) -> AtHand:
        return AtHand([NamedFit(self.name, self.fit, self.origin)], warn)

    def _summary(self, kind: str, pars: Names, interval: Interval, population: bool = False) -> "pd.DataFrame":
        return framed(summarising.precis(self._model, [kind], listed(pars), interval, population)[kind], self._model)

    def precis(
        self,
        pars: Names = (),
        prob: float = Interval.prob,
        interval: str = Interval.kind,
        median: bool = False,
        population: bool = False,
    ) -> "pd.DataFrame":
        return self._summary("precis", pars, Interval(prob, interval, median), population)

    def vcov(self, pars: Names = ()) -> "pd.DataFrame":
        return self._summary("vcov", pars, Interval())

    def corr(self, pars: Names = ()) -> "pd.DataFrame":
        return self._summary("corr", pars, Interval())

    def r2(self, only: Names = (), **options: Any) -> "pd.DataFrame":
        """Bayesian and leave-one-out R². Takes `prob`, `interval` and `median`."""
        from bcm.workflow.tasks import explaining

        interval = interval_in(options)
        require_used(options)
        return framed(explaining.r2(self._model, listed(only), interval), self._model)

    def variance(self, only: Names = (), **options: Any) -> "pd.DataFrame":
        """Each factor's share of the variance, and its ICC. Takes `prob`, `interval` and `median`."""
        from bcm.workflow.tasks import explaining

        interval = interval_in(options)
        require_used(options)
        return framed(explaining.variance(self._model, listed(only), interval), self._model)

    def draws(self, pars: Names = ()) -> "pd.DataFrame":
        return framed(summarising.export(self._model, listed(pars)), self._model)

    def link(self, at: Given = None, *, only: Names = (), expected: bool = False, **options: Any) -> "pd.DataFrame":
        """The linear models; or if `expected`, each outcome's mean or each category's probability."""
        return predicted(self._model, "link", at, options, only=listed(only), expected=expected)

    def sim(self, at: Given = None, *, only: Names = (), **options: Any) -> "pd.DataFrame":
        """Simulated outcomes. `do={"A": [0, 1]}` sets a cause, and `ahead=12` continues each series."""
        return predicted(self._model, "sim", at, options, only=listed(only))

    def contrast(self, expression: str, at: Given = None, **options: Any) -> "pd.DataFrame":
        """Any expression of parameters; with `between={"g": ["a", "b"]}`, its value at a minus that at b."""
        return predicted(self._model, "contrast", at, options, expression=expression)

    def effect(self, terms: Terms = (), at: Given = None, **options: Any) -> "pd.DataFrame":
        """Each predictor's average effect on the expected outcome. `{"x": [0, 10]}` compares those values of it.

        Takes `by`, `pairwise`, `ratio`, `total`, `weight_by`, `population`, `marginal`, `newdata` and `only`.
        """
        return framed(effects(self._model, terms, at, options), self._model)

    def plot_effect(self, terms: Terms = (), at: Given = None, **options: Any) -> "Figure":
        """The same as a forest plot, or as curves along a number in `at`."""
        from bcm.output.plots.effects import effect_picture

        is_ratio, framing = bool(options.get("ratio")), framing_in(options)
        return effect_picture(effects(self._model, terms, at, options | {"per_draw": False}), is_ratio, framing)

    def calibrate(self, runs: int = DEFAULT_RUNS, **options: Any) -> "pd.DataFrame":
        """Simulation-based calibration. Takes `workers` or `scheduler`, and `keep`, a folder for finished fits."""
        from bcm.workflow.tasks.calibrating import calibrate

        executor = executor_in(options)
        require_used(options)
        return framed(calibrate(self._model, executor, runs).table)

    def sensitivity(self, pars: Names = ()) -> "pd.DataFrame":
        """How far each parameter moves when the prior or the likelihood is raised to a power."""
        from bcm.workflow.tasks.sensitivity import sensitivity

        return framed(sensitivity(self._model, listed(pars)))

    def to_arviz(self, log_likelihood: bool = True, predictive: bool = True) -> Any:
        """With the data too. The log likelihood and the predictive draws each hold rows times draws numbers."""
        return summarising.export_to_arviz(self._model, log_likelihood, predictive)[0]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """In the form that the command line and `bcm.load` open."""
        at_hand.save(self._model, Path(folder))
