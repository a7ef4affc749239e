"""A fit's draws in ArviZ's format."""

from typing import Any

import numpy as np

from bcm.inference.posterior import Fit, Posterior
from bcm.inference.programs.fitted import LOG_LIKELIHOOD, ProgramFit
from bcm.numerics.arrays import Array


def to_arviz(fit: Posterior, log_likelihood: bool = True) -> Any:
    """An xarray DataTree, with the levels as coordinates. The log likelihood is a graph's, or a program's."""
    import arviz_base

    from bcm.analysis.scoring.scores import log_likelihoods, observations

    coords: dict[str, Any] = {}
    dims: dict[str, list[str]] = {}

    def by_chain(values: Array) -> Array:
        return np.moveaxis(values, -1, 0).reshape(fit.chain_count, -1, *values.shape[:-1])

    def labelled(name: str, axes: list[tuple[str, Any]]) -> str:
        name = _safe(name) + "_" * (name in ("chain", "draw"))
        dims[name] = []
        for axis, labels in axes:
            axis = _safe(axis)
            while axis in (*dims[name], *fit.reported, "chain", "draw") or list(coords.get(axis, labels)) != list(
                labels
            ):
                axis += "_"
            coords[axis] = labels
            dims[name].append(axis)
        return name

    posterior = {}
    for name, values in zip(fit.reported, fit.values(fit.reported), strict=True):
        axes = [(axis or f"{name}_dim", labels) for axis, labels in fit.axes(name)]
        posterior[labelled(name, axes)] = by_chain(values)
    groups = {"prior" if fit.is_prior else "posterior": posterior}
    if fit.sampler:
        renamed = {"divergent": "diverging", "treedepth": "tree_depth"}
        groups["sample_stats"] = {renamed.get(name, name): values for name, values in fit.sampler.items()}
    if isinstance(fit, ProgramFit):
        if (terms := posterior.pop(LOG_LIKELIHOOD, None)) is not None and log_likelihood:
            groups["log_likelihood"] = {LOG_LIKELIHOOD: terms}
    elif log_likelihood and isinstance(fit, Fit) and not fit.is_prior:
        for outcome in {factor.shown for factor in fit.problem.model.likelihoods}:
            observed = observations(fit, outcome)
            terms = by_chain(np.concatenate(list(log_likelihoods(fit, observed))))
            groups.setdefault("log_likelihood", {})[labelled(outcome, [("observation", observed.rows)])] = terms
    tree = arviz_base.from_dict(groups, coords=coords, dims=dims)
    tree.attrs |= {"method": fit.settings.method, "engine": fit.engine, "doubts": "; ".join(fit.doubts)}
    return tree


def _safe(name: str) -> str:
    return name.replace("/", "_")  # netCDF takes a slash as a group's path
