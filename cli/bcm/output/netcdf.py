"""A fit's draws in ArviZ's format."""

from typing import Any

import numpy as np

from bcm.inference.posterior import Fit
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.nodes import ROWS
from bcm.numerics.arrays import Array


def to_arviz(fit: Fit, log_likelihood: bool = True) -> Any:
    """An xarray DataTree, with the levels as coordinates."""
    import arviz_base

    from bcm.analysis.scoring.scores import log_likelihoods, observations

    bound, model = fit.bound, fit.problem.model
    evaluate = Evaluator(bound, fit.draws)
    coords: dict[str, Any] = {}
    dims: dict[str, list[str]] = {}

    def by_chain(values: Array) -> Array:
        return np.moveaxis(values, -1, 0).reshape(fit.chain_count, -1, *values.shape[:-1])

    def labelled(name: str, axes: list[tuple[str, Any]]) -> str:
        name = _safe(name) + "_" * (name in ("chain", "draw"))
        dims[name] = []
        for axis, labels in axes:
            axis = _safe(axis)
            while axis in (*dims[name], *model.reported, "chain", "draw") or list(coords.get(axis, labels)) != list(
                labels
            ):
                axis += "_"
            coords[axis] = labels
            dims[name].append(axis)
        return name

    posterior = {}
    for name in model.reported:
        ref, shown = model.ref(name), model.shown(name)
        axes = [
            ("row" if d == ROWS else d.name if d.kind == "levels" else f"{shown}_dim", bound.labels(d))
            for d in ref.dims
        ]
        posterior[labelled(shown, axes)] = by_chain(evaluate(ref))
    groups = {"prior" if fit.is_prior else "posterior": posterior}
    if fit.sampler:
        renamed = {"divergent": "diverging", "treedepth": "tree_depth"}
        groups["sample_stats"] = {renamed.get(name, name): values for name, values in fit.sampler.items()}
    for outcome in {factor.shown for factor in model.likelihoods if log_likelihood}:
        observed = observations(fit, outcome)
        name = labelled(outcome, [("observation", observed.rows)])
        groups.setdefault("log_likelihood", {})[name] = by_chain(np.concatenate(list(log_likelihoods(fit, observed))))
    tree = arviz_base.from_dict(groups, coords=coords, dims=dims)
    tree.attrs |= {"method": fit.settings.method, "engine": fit.engine, "doubts": "; ".join(fit.doubts)}
    return tree


def _safe(name: str) -> str:
    return name.replace("/", "_")  # netCDF takes a slash as a group's path
