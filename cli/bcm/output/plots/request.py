"""What is asked of a picture, and which kinds take which options. Light enough to check before any fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, did_you_mean, listing
from bcm.output.plots.framing import Framing

MOST_LINES = 1000
"""A budget: more lines only merge into a ribbon."""

_ROWS = ("at", "do", "newdata", "new_levels", "carry", "population", "marginal")
_CURVES = ("x", "color", "facet", "lines", "prior", "prob", "interval", "model_units", "average", "weight_by", *_ROWS)
_TAKES = {
    "precis": ("pars", "prior", "prob", "interval"),
    "trace": ("pars",),
    "pairs": ("pars", "prior", "prob", "interval"),
    "link": (*_CURVES, "only", "label"),
    "sim": (*_CURVES, "only", "label"),
    "contrast": (*_CURVES, "expression", "between"),
    "averages": ("by", "average", "weight_by", "only", "expression", "between", "prior", "prob", "interval", *_ROWS),
    "check": ("only", "lines", "prior", "prob", "interval", "model_units"),
    **dict.fromkeys(["rootogram", "calibration", "pit"], ("only", "prob", "interval")),
    **dict.fromkeys(["survival", "hazard"], ("color", "only", "prior", "prob", "interval", *_ROWS)),
    "forest": ("label", "only", "prob", "interval", "model_units"),
    "compare": ("criterion", "outcome"),
    "pareto": ("label", "outcome"),
    "bf": ("null", "restrict"),
    "map": ("x", "y", "only", "prior", "model_units", *_ROWS),
    "series": ("ahead", "at", "newdata", "only", "prior", "prob", "interval", "model_units"),
    "basis": ("prior", "prob", "interval", "model_units"),
}
_SEVERAL_MODELS = ("precis", "link", "sim", "contrast", "compare", "pareto")
_IMPLIED_BY = {
    **dict.fromkeys(["expression", "between"], "contrast"),
    **dict.fromkeys(["null", "restrict"], "bf"),
    "y": "map",
    "ahead": "series",
    "pars": "precis",
    **dict.fromkeys(["criterion", "outcome"], "compare"),
}


@dataclass(frozen=True)
class Request:
    kind: str | None = None
    x: str | None = None
    y: str | None = None
    color: str | None = None
    facet: str | None = None
    lines: int | None = None
    label: str | None = None
    prior: bool = False
    model_units: bool = False
    pars: Sequence[str] = ()
    only: Sequence[str] = ()
    expression: str | None = None
    null: str | None = None
    restrict: str | None = None
    criterion: str | None = None
    outcome: str | None = None
    framing: Framing = field(default_factory=Framing)
    scenario: Scenario = field(default_factory=Scenario)
    interval: Interval = field(default_factory=Interval)

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in _TAKES:
            raise InputError(f"there is no kind '{self.kind}'", did_you_mean(self.kind, _TAKES, "kinds"))
        if self.lines is not None and not (isinstance(self.lines, int) and 0 <= self.lines <= MOST_LINES):
            raise InputError(f"--lines takes a whole number from 0 to {MOST_LINES:,}, not {self.lines}")

    @property
    def given(self) -> list[str]:
        """The options that differ from their defaults."""
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        of_rows = ("by", "weight_by", *_ROWS, "average", "between", "ahead")
        shared = {name: getattr(self.scenario, name) for name in of_rows}
        interval, usual = own["interval"], Interval()
        shared |= {"prob": interval.prob != usual.prob, "interval": interval.kind != usual.kind}
        values: Mapping[str, object] = own | shared | {"lines": self.lines is not None}
        return [name for name, value in values.items() if value and name not in ("kind", "framing", "scenario")]

    @property
    def known_kind(self) -> str | None:
        """Unless it depends on the model."""
        if self.scenario.by:
            return self.kind or "averages"
        return self.kind or next((_IMPLIED_BY[name] for name in self.given if name in _IMPLIED_BY), None)

    def suits(self, kind: str) -> bool:
        return set(self.given) <= set(_TAKES[kind])

    def require_suits(self, kind: str, model_count: int) -> None:
        for name in self.given:
            if name not in _TAKES[kind]:
                takers = listing([each for each, options in _TAKES.items() if name in options], 12)
                raise InputError(f"--{name.replace('_', '-')} does not apply to --kind {kind}", f"it is for {takers}.")
        if model_count > 1 and kind not in _SEVERAL_MODELS:
            raise InputError(f"--kind {kind} draws one model", f"several go with {listing(_SEVERAL_MODELS)}.")
        if kind == "contrast" and not self.expression:
            raise InputError("--kind contrast needs --expression", "as in --expression 'a[1] - a[2]'.")
        if kind == "bf" and bool(self.null) == bool(self.restrict):
            raise InputError("--kind bf needs either --null or --restrict", "as in --null 'delta=0'.")
