"""What `bcm.fit` returns."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcm.analysis.prediction import predict
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.analysis.summaries.precis import covariances, draws_table, precis
from bcm.api.arguments import At, Names, executor_in, framed, listed, require_used, tabulated, warn, where_in
from bcm.errors import InputError
from bcm.inference.posterior import Fit
from bcm.output.tables import as_terminal
from bcm.workflow.fitting import Made, Origin
from bcm.workflow.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd


class Fitted:
    """A fitted model, or draws from a prior.

    `link`, `sim` and `contrast` predict at the fitted rows unless given `at={"x": [0, 1]}` or `newdata=`. They also
    take `rename`, `new_levels`, `average`, `carry`, `prob`, `interval` and `per_draw`, as their commands do.
    """

    def __init__(self, fit: Fit, origin: Origin | None = None, name: str = "model") -> None:
        self.fit, self.origin, self.name = fit, origin, name

    def __repr__(self) -> str:
        doubts = "".join(f"Not to be trusted: {doubt}.\n" for doubt in self.fit.doubts)
        return f"{self.fit.problem.roles()}\n{as_terminal(precis(self.fit, Interval()))}{doubts}".rstrip()

    @property
    def stan(self) -> str:
        return self.fit.program

    @property
    def doubts(self) -> tuple[str, ...]:
        """Reasons not to trust the fit, for which the command line exits with 3."""
        return self.fit.doubts

    @property
    def posterior(self) -> Fit:
        if self.fit.is_prior:
            raise InputError("this needs a fit, and these are draws from a prior", "use bcm.fit.")
        return self.fit

    @property
    def made(self) -> Made:
        fit = self.posterior
        assert self.origin
        return Made(fit, self.origin)

    def _framed(self, result: Result) -> "pd.DataFrame":
        return framed(result, said=(*self.fit.doubts, *self.fit.cautions))

    def precis(self, pars: Names = (), prob: float = 0.89, interval: str = "percentile") -> "pd.DataFrame":
        return self._framed(precis(self.fit, Interval(prob, interval), listed(pars)))

    def vcov(self, pars: Names = ()) -> "pd.DataFrame":
        return self._framed(covariances(self.fit, listed(pars)))

    def corr(self, pars: Names = ()) -> "pd.DataFrame":
        return self._framed(covariances(self.fit, listed(pars), as_correlations=True))

    def draws(self, pars: Names = ()) -> "pd.DataFrame":
        return self._framed(draws_table(self.fit, listed(pars)))

    def link(self, at: At = None, *, only: Names = (), **options: Any) -> "pd.DataFrame":
        """The linear models."""
        return tabulated(predict.link(self.fit, where_in(options, at), listed(only)), options)

    def sim(self, at: At = None, *, only: Names = (), **options: Any) -> "pd.DataFrame":
        """Simulated outcomes. `do={"A": [0, 1]}` sets a cause, and simulates all that depends on it."""
        return tabulated(predict.sim(self.fit, where_in(options, at), listed(only)), options)

    def contrast(self, expression: str, at: At = None, **options: Any) -> "pd.DataFrame":
        """Any expression of parameters; with `between={"g": ["a", "b"]}`, its value at a minus that at b."""
        prediction = predict.contrast(self.fit, expression, where_in(options, at))
        return tabulated(prediction, options, with_sign=True)

    def calibrate(self, runs: int = 200, **options: Any) -> "pd.DataFrame":
        """Simulation-based calibration. Takes `workers` or `scheduler`, and `keep`, a folder for finished fits."""
        from bcm.workflow.tasks.calibrating import calibrate

        executor = executor_in(options)
        require_used(options)
        return framed(calibrate(self.posterior, executor, runs).table)

    def sensitivity(self, pars: Names = ()) -> "pd.DataFrame":
        """How far each parameter moves when the prior or the likelihood is raised to a power."""
        from bcm.workflow.tasks.sensitivity import sensitivity

        return framed(sensitivity(self.posterior, listed(pars), warn))

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        from bcm.output.netcdf import to_arviz

        return to_arviz(self.fit, log_likelihood and not self.fit.is_prior)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """In the form that the command line and `bcm.load` open."""
        path = Path(folder)
        Workspace(path.parent, warn).save(path, self.made)
