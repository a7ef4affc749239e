"""A formula against the same model written by hand: the time of each process."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BCM, Check, alternate
from benchmarks.multilevel import reference_models
from benchmarks.workloads import WORKLOADS

GOAL = 1.2
_CLOSE_CALL = 1.1
"""Three runs can be a fifth off, so a ratio above this is taken again with more."""
_TEN = "y ~ " + " + ".join(f"x{k}" for k in range(1, 11))
_FORMULAS = {
    "linear": (_TEN, "gaussian"),
    "million": (_TEN, "gaussian"),
    "logistic": (_TEN, "bernoulli"),
    "intercepts": ("y ~ x + (1 | g)", "gaussian"),
    "slopes": ("use.contraception ~ urban + (urban | district)", "bernoulli"),
    "trolley": ("response ~ (action + contact) * intention", "cumulative"),
}
_CALLS = {
    "rugged": """filter(!is.na(rgdppc_2000))
        G <- log(rgdppc_2000) / mean(log(rgdppc_2000))
        R <- rugged / max(rugged) - 0.215
        lm(G ~ 0 + factor(cont_africa) / R)""",
    "cherry": """filter(!is.na(doy))
        B <- bspline(year, 15)
        brm(doy ~ B, prior = prior(normal(100, 10), class = Intercept) + prior(normal(0, 10)))""",
    "boreal": """B <- tensor(bspline(x, 10, spacing = "even"), bspline(y, 10, spacing = "even"))
        brm(scale(NDVI) ~ scale(Wet) + B, prior = prior(normal(0, 1), class = Intercept) + prior(normal(0, 2)))""",
    "penguins": """filter(!is.na(bill_depth_mm))
        depth <- scale(bill_depth_mm)
        mass <- scale(ifelse(row_number() %% 17 == 0, NA, body_mass_g))
        brm(bf(depth ~ 0 + species + mi(mass):species) + bf(mass | mi() ~ 0 + species))""",
}


def checks(folder: Path) -> Iterator[Check]:
    for name, (formula, family) in _FORMULAS.items():
        each = WORKLOADS[name]
        yield _ratio(each.title, [formula, "--family", family], each.spec, each.data(folder), folder)
    for name, text in _CALLS.items():
        (folder / "call.bcm").write_text(text)
        each = WORKLOADS[name]
        yield _ratio(each.title, ["call.bcm"], each.spec, each.data(folder), folder)
    for model in reference_models():
        (folder / "call.bcm").write_text(f"glmer({model.formula}, family = {model.family})")
        yield _ratio(model.title, ["call.bcm"], model.spec, model.data, folder)


def _ratio(title: str, formula: list[str], spec: str | Path, data: Path, folder: Path) -> Check:
    shared = ["--data", str(data), "--method", "sample"]
    models = {"formula": formula, "by hand": [str(spec)]}
    commands = {key: f"{BCM} fit {shlex.join(words + shared)}" for key, words in models.items()}
    for rounds in (3, 15):
        ours, theirs = (usage.seconds for usage in alternate(commands, folder, rounds).values())
        if ours / theirs < _CLOSE_CALL:
            break
    return Check(f"{title}: formula / by hand", ours / theirs, GOAL, detail=f"{ours:.3g} s and {theirs:.3g} s")
