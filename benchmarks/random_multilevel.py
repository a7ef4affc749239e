"""Multilevel models and their data, drawn from a seed, each as a spec and as R's formula.

`python -m benchmarks.random_multilevel FOLDER SEED...` writes them out, to be profiled.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

# By R's name: the lines that give `y` its distribution, with `{}` for the linear model.
_LIKELIHOODS = {
    "gaussian": "y ~ dnorm(mu, sigma)\nmu <- {}\nsigma ~ dstudent(3, 0, 2.5)",
    "binomial": "y ~ dbern(p)\nlogit(p) <- {}",
    "poisson": "y ~ dpois(lambda)\nlog(lambda) <- {}",
    "nbinom2": "y ~ dgampois(lambda, phi)\nlog(lambda) <- {}\nphi ~ dgamma(2, 0.1)",
    "ordered": "y ~ dordlogit(eta, cutpoints)\neta <- {}\ncutpoints ~ dnorm(0, 3)",
}


class Mixed(NamedTuple):
    title: str
    spec: Path
    data: Path
    formula: str
    family: str


class _Grouping(NamedTuple):
    name: str
    codes: np.ndarray
    slopes: list[str]
    scales: np.ndarray
    within: str = ""

    @property
    def effects(self) -> list[str]:
        return [f"{self.name}_{term}" for term in ("a", *self.slopes)]

    def __str__(self) -> str:
        scales = "/".join(f"{scale:.1g}" for scale in self.scales)
        return f"{self.name} ({self.codes.max() + 1}{self.within and ' in ' + self.within}; sd {scales})"


def draw_model(seed: int, folder: Path, rows: int | None = None) -> Mixed:
    """With `rows`, the same kind of model at that size."""
    rng = np.random.default_rng(seed)
    family = str(rng.choice(list(_LIKELIHOODS)))
    factors, predictors, drawn_rows = rng.integers(1, 5), rng.integers(3, 7), int(_log_uniform(rng, 200, 200_000))
    rows = rows or drawn_rows
    names = [f"x{k + 1}" for k in range(predictors)]
    slopes = rng.multinomial(rng.integers(0, 4), np.full(factors, 1 / factors))
    groupings: list[_Grouping] = []
    for k, own in enumerate(rng.spawn(factors)):
        groupings.append(_grouping(own, f"g{k + 1}", rows, names[: slopes[k]], groupings))
    table = _predictors(rng, names, groupings[0].codes)
    eta = rng.normal(0, 0.7) + table.to_numpy() @ rng.normal(0, 0.3, predictors)
    for grouping in groupings:
        eta += _effects(rng, grouping, table)
        table[grouping.name] = np.char.add("L", grouping.codes.astype(str))
    data, spec = folder / f"mixed-{seed}.csv", folder / f"mixed-{seed}.bcm"
    table.assign(y=_outcome(rng, family, eta)).round(5).to_csv(data, index=False)
    spec.write_text(_spec(data, family, names, groupings))
    bars = [f"({' + '.join(['1', *grouping.slopes])} | {grouping.name})" for grouping in groupings]
    title = f"{family}, {rows:,} rows, {', '.join(map(str, groupings))}"
    return Mixed(title, spec, data, f"y ~ {' + '.join(names + bars)}", family)


def _log_uniform(rng: np.random.Generator, low: float, high: float, size: int | None = None) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _grouping(rng: np.random.Generator, name: str, rows: int, slopes: list[str], earlier: list[_Grouping]) -> _Grouping:
    """At least 5 levels, with 4 rows for each of a level's effects on average, in log-normal shares."""
    most = max(rows / (4 * (1 + len(slopes))), 6)
    parent = earlier[rng.integers(len(earlier))] if earlier else None
    scales = _log_uniform(rng, 0.1, 2, 1 + len(slopes)) * np.where(rng.random(1 + len(slopes)) < 0.2, 0.01, 1)
    scales[1:] /= 2
    count, imbalance, nests = int(_log_uniform(rng, 5, most)), rng.uniform(0.2, 1.2), rng.random() < 0.4
    if parent and nests and 2 * (parents := parent.codes.max() + 1) <= most:
        count, outer, within = max(count // parents, 2), parent.codes, parent.name
    else:
        outer, within = 0, ""
    shares = rng.lognormal(0, imbalance, count)
    codes = outer * count + rng.choice(count, rows, p=shares / shares.sum())
    return _Grouping(name, np.unique(codes, return_inverse=True)[1], slopes, scales, within)


def _predictors(rng: np.random.Generator, names: list[str], codes: np.ndarray) -> pd.DataFrame:
    """Some are two-valued and some are off centre. The last is constant within the first factor's levels."""
    columns = {}
    for name in names:
        values = rng.normal(size=codes.max() + 1)[codes] if name == names[-1] else rng.normal(size=len(codes))
        is_binary = rng.random() < 0.3 and name != names[-1]
        columns[name] = (values > 0).astype(float) if is_binary else values + rng.choice([0, 0, 1])
    return pd.DataFrame(columns)


def _effects(rng: np.random.Generator, grouping: _Grouping, table: pd.DataFrame) -> np.ndarray:
    size = len(grouping.scales)
    root = np.eye(size) + rng.normal(0, 0.4, (size, size))
    root /= np.linalg.norm(root, axis=0)
    effects = rng.normal(size=(grouping.codes.max() + 1, size)) @ root * grouping.scales
    design = np.column_stack([np.ones(len(table)), table[grouping.slopes]])
    return (effects[grouping.codes] * design).sum(axis=1)


def _outcome(rng: np.random.Generator, family: str, eta: np.ndarray) -> np.ndarray:
    if family == "gaussian":
        return rng.normal(eta, _log_uniform(rng, 0.3, 3))
    if family in ("binomial", "ordered"):
        latent = rng.logistic(eta)
        if family == "binomial":
            return (latent > np.quantile(latent, rng.uniform(0.15, 0.85))).astype(int)
        shares = rng.dirichlet(np.full(rng.integers(3, 8), 5))
        return 1 + np.searchsorted(np.quantile(latent, shares.cumsum()[:-1]), latent)
    mean = np.exp(eta - np.median(eta)) * _log_uniform(rng, 0.5, 10)
    if family == "nbinom2":
        shape = _log_uniform(rng, 0.5, 20)
        mean = rng.gamma(shape, mean / shape)
    return rng.poisson(mean)


def _spec(data: Path, family: str, names: list[str], groupings: list[_Grouping]) -> str:
    coefficients = [f"b_{name}" for name in names] + ["a"] * (family != "ordered")
    terms = [f"b_{name} * {name}" for name in names] + ["a"] * (family != "ordered")
    priors = [f"c({', '.join(coefficients)}) ~ dnorm(0, 2.5)"]
    for grouping in groupings:
        g, effects = grouping.name, grouping.effects
        terms += [f"{effects[0]}[{g}]"] + [f"{e}[{g}] * {x}" for e, x in zip(effects[1:], grouping.slopes, strict=True)]
        if grouping.slopes:
            priors += [f"c({', '.join(effects)})[{g}] ~ multi_normal(0, Rho_{g}, tau_{g})", f"Rho_{g} ~ dlkjcorr(1)"]
        else:
            priors.append(f"{effects[0]}[{g}] ~ dnorm(0, tau_{g})")
        priors.append(f"tau_{g} ~ dstudent(3, 0, 2.5)")
    return "\n".join([f'data("{data.name}")', _LIKELIHOODS[family].format(" + ".join(terms)), *priors, ""])


if __name__ == "__main__":
    for number in sys.argv[2:]:
        print(number, draw_model(int(number), Path(sys.argv[1])).title)
