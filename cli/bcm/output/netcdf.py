"""A fit in ArviZ's format."""

from typing import Any

import numpy as np

from bcm.inference.posterior import Posterior

_SAMPLE_STATS = {"divergent": "diverging", "treedepth": "tree_depth"}


def to_arviz(fit: Posterior, log_likelihood: bool = True, predictive: bool = True) -> Any:
    """An xarray DataTree, with the levels as coordinates."""
    import xarray as xr

    from bcm.output.exported import variables

    found = list(variables(fit, log_likelihood, predictive))
    coords: dict[str, Any] = {"chain": range(fit.chain_count), "draw": range(fit.draw_count // fit.chain_count)}
    taken = {"chain", "draw", *(_safe(each.name) for each in found if each.group != "constant_data")}
    groups: dict[str, dict[str, Any]] = {}
    for variable in found:
        dims: list[str] = []
        for axis, labels in variable.axes:
            axis = _safe(axis)
            while axis in (*dims, *taken) or list(coords.get(axis, labels)) != list(labels):
                axis += "_"
            coords[axis] = labels
            dims.append(axis)
        first, *rest = variable.blocks()
        values = np.concatenate([first, *rest]) if rest else first
        if variable.has_draws:
            dims = ["chain", "draw", *dims]
            values = np.moveaxis(values, -1, 0).reshape(fit.chain_count, -1, *values.shape[:-1])
        name = _safe(variable.name) + "_" * (variable.name in ("chain", "draw", *dims))
        groups.setdefault(variable.group, {})[name] = xr.DataArray(values, {dim: coords[dim] for dim in dims}, dims)
    for name, values in fit.sampler.items():
        stats = xr.DataArray(values, {dim: coords[dim] for dim in ("chain", "draw")})
        groups.setdefault("sample_stats", {})[_SAMPLE_STATS.get(name, name)] = stats
    tree = xr.DataTree.from_dict({group: xr.Dataset(arrays) for group, arrays in groups.items()})
    tree.attrs |= {"method": fit.settings.method, "engine": fit.engine, "doubts": "; ".join(fit.doubts)}
    return tree


def _safe(name: str) -> str:
    return name.replace("/", "_")  # netCDF takes a slash as a group's path
