"""A fit in ArviZ's format: as a tree in memory, or as a netCDF file that is written a block at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bcm.inference.posterior import Posterior
from bcm.numerics.arrays import Array

if TYPE_CHECKING:
    from bcm.output.exported import Variable

_SAMPLE_STATS = {"divergent": "diverging", "treedepth": "tree_depth"}
_SAMPLE = ("chain", "draw")
_CHUNK_CELLS = 2**17
"""A megabyte, which is the size of HDF5's cache of chunks."""


class _Named(NamedTuple):
    """A variable under names that clash with no others."""

    variable: "Variable"
    name: str
    coords: dict[str, Any]
    """The labels of each of its dimensions, in order."""


def to_arviz(fit: Posterior, log_likelihood: bool = True, predictive: bool = True) -> Any:
    """An xarray DataTree, with the levels as coordinates."""
    return _tree(fit, list(_named(fit, log_likelihood, predictive)))


def write_netcdf(fit: Posterior, path: Path) -> None:
    """That tree as a file. What has draws and another dimension may not fit in memory, so it is added afterwards."""
    import h5netcdf

    whole: list[_Named] = []
    later: list[_Named] = []
    for each in _named(fit, log_likelihood=True, predictive=True):
        is_large = each.variable.has_draws and each.variable.axes and all(map(len, each.coords.values()))
        (later if is_large else whole).append(each)
    _tree(fit, whole, later).to_netcdf(path, engine="h5netcdf")
    with h5netcdf.File(path, "a") as file:
        for each in later:
            _write_blocks(file[each.variable.group], each)


def _named(fit: Posterior, log_likelihood: bool, predictive: bool) -> Iterator[_Named]:
    from bcm.output.exported import variables

    found, coords = list(variables(fit, log_likelihood, predictive)), _sample_coords(fit)
    taken = {*_SAMPLE, *(_safe(each.name) for each in found if each.group != "constant_data")}
    for variable in found:
        dims: list[str] = [*_SAMPLE] * variable.has_draws
        for axis, labels in variable.axes:
            axis = _safe(axis)
            while axis in (*dims, *taken) or list(coords.get(axis, labels)) != list(labels):
                axis += "_"
            coords[axis] = labels
            dims.append(axis)
        name = _safe(variable.name) + "_" * (variable.name in (*_SAMPLE, *dims))
        yield _Named(variable, name, {dim: coords[dim] for dim in dims})


def _tree(fit: Posterior, whole: Sequence[_Named], later: Sequence[_Named] = ()) -> Any:
    """Of those that come `later` it has only the coordinates."""
    import xarray as xr

    groups = {each.variable.group: xr.Dataset() for each in (*whole, *later)}
    for variable, name, coords in whole:
        first, *rest = variable.blocks()
        values = np.concatenate([first, *rest]) if rest else first
        values = np.moveaxis(values, 0, variable.first) if values.ndim else values
        values = _by_chain(values, fit.chain_count) if variable.has_draws else values
        groups[variable.group][name] = xr.DataArray(values, coords, list(coords))
    for variable, _, coords in later:
        groups[variable.group].coords.update(coords)
    if fit.sampler:
        stats = {_SAMPLE_STATS.get(name, name): (_SAMPLE, values) for name, values in fit.sampler.items()}
        groups["sample_stats"] = xr.Dataset(stats, _sample_coords(fit))
    tree = xr.DataTree.from_dict(groups)
    tree.attrs |= {"method": fit.settings.method, "engine": fit.engine, "doubts": "; ".join(fit.doubts)}
    return tree


def _write_blocks(group: Any, named: _Named) -> None:
    chains, draws, *others = map(len, named.coords.values())
    count = others.pop(axis := named.variable.first)
    rows, start = min(count, max(1, _CHUNK_CELLS // math.prod([chains, draws, *others]))), 0
    for block in _in_blocks_of(rows, named.variable.blocks()):
        if not start:
            chunk = (chains, draws, *others[:axis], rows, *others[axis:])
            target = group.create_variable(named.name, tuple(named.coords), block.dtype, chunks=chunk)
        at = slice(start, start := start + len(block))
        target[(slice(None),) * (2 + axis) + (at,)] = _by_chain(np.moveaxis(block, 0, axis), chains)


def _in_blocks_of(rows: int, blocks: Iterable[Array]) -> Iterator[Array]:
    """The same rows in whole chunks, since HDF5 writes part of one by reading and writing it all."""
    left: list[Array] = []
    for block in blocks:
        joined = np.concatenate([*left, block]) if left else block
        *filled, rest = np.split(joined, range(rows, len(joined) + 1, rows))
        yield from filled
        left = [rest] if len(rest) else []
    yield from left


def _sample_coords(fit: Posterior) -> dict[str, Any]:
    return {"chain": range(fit.chain_count), "draw": range(fit.draw_count // fit.chain_count)}


def _by_chain(values: Array, chains: int) -> Array:
    return np.moveaxis(values, -1, 0).reshape(chains, -1, *values.shape[:-1])


def _safe(name: str) -> str:
    return name.replace("/", "_")  # netCDF takes a slash as a group's path
