"""Which elements a table of parameters shows, and under which names."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bcm.errors import InputError, did_you_mean
from bcm.inference.posterior import Fit, Posterior
from bcm.model.evaluation.elements import named_elements
from bcm.model.queries.components import of_levels
from bcm.numerics.arrays import Array
from bcm.numerics.deferred import joined, picked

_ROUNDING = 1e-6  # CmdStan writes 8 digits
_DRAWS_LOOKED_AT = 20


class Elements(NamedTuple):
    names: list[str]
    """As tables show them: `Rho[a,b]`."""
    keys: list[str]
    """As draws, moments and diagnostics are saved: `Rho[1,2]`."""
    draws: Array
    """As (element, draw), which may be deferred."""


def of_population(fit: Fit, pars: Sequence[str]) -> list[str]:
    """Those that are named or shown unasked, but for the effects of levels and rows."""
    model = fit.problem.model
    effects = set(map(model.shown, of_levels(model)))
    if not (kept := [name for name in pars or fit.headline if name.partition("[")[0] not in effects]):
        raise InputError("none of these parameters is the population's", "leave out --population.")
    return kept


def chosen_parts(fit: Posterior, pars: Sequence[str], every_cell: bool = False) -> Iterator[Elements]:
    """A quantity at a time, in the order asked for; with no names, those that are shown unasked."""
    nodes, seen = fit.quantities, set[str]()
    for wanted in pars or fit.headline:
        wanted = _as_named_here(wanted, nodes)
        node = wanted if wanted in nodes else wanted.partition("[")[0]
        if node not in nodes:
            raise InputError(f"there is no parameter '{wanted}'", did_you_mean(wanted, nodes, "parameters"))
        labels, draws = fit.shown_labels(node), fit.by_element(node)
        names, keys = named_elements(node, labels), fit.element_names(node)
        if wanted == node:
            is_kept = np.ones(len(keys), bool) if every_cell else _telling_cells(draws, labels).ravel()
        else:
            is_kept = np.array([wanted in pair for pair in zip(names, keys, strict=True)])
            if not is_kept.any():
                raise InputError(f"there is no element '{wanted}'", did_you_mean(wanted, names, "elements"))
        kept = [at for at in np.flatnonzero(is_kept).tolist() if keys[at] not in seen]
        seen.update(keys[at] for at in kept)
        draws = picked(draws, np.array(kept, np.intp)) if len(kept) < len(keys) else draws
        yield Elements([names[at] for at in kept], [keys[at] for at in kept], draws)


def _as_named_here(wanted: str, nodes: Collection[str]) -> str:
    """brms's `r_g[a,Intercept]` is `r_g__Intercept[a]`, and its `r_g__sigma[a,x]` is `r_g__sigma_x[a]`."""
    found = re.fullmatch(r"(r_[^\[]+)\[(.+),\s*([^,]+)\]", wanted)
    names = [found[1] + joint + found[3] for joint in ("__", "_")] if found and found[1] not in nodes else []
    return next((f"{name}[{found[2]}]" for name in names if found and name in nodes), wanted)


def chosen(fit: Posterior, pars: Sequence[str]) -> Elements:
    return _together(list(chosen_parts(fit, pars)))


def in_batches(parts: Iterable[Elements]) -> Iterator[Elements]:
    """With neighbouring scalars taken together, since hundreds are slow to summarise one by one."""
    for is_scalar, alike in groupby(parts, lambda part: len(part.names) == 1):
        if is_scalar:
            yield _together(list(alike))
        else:
            yield from alike


def _together(parts: Sequence[Elements]) -> Elements:
    names, keys = [x for part in parts for x in part.names], [x for part in parts for x in part.keys]
    return Elements(names, keys, joined([part.draws for part in parts]))


def convergence_as_shown(fit: Posterior, pars: Sequence[str]) -> dict[str, tuple[float, float, float]]:
    pairs = (pair for part in chosen_parts(fit, pars) for pair in zip(part.names, part.keys, strict=True))
    return {name: fit.convergence[key] for name, key in pairs if key in fit.convergence}


def _telling_cells(draws: Array, labels: list[list[str]]) -> Array:
    """Of a symmetric matrix the upper half, without a diagonal of ones. Of a Cholesky factor, the cells that vary."""
    kept = np.ones(tuple(map(len, labels)), bool)
    if len(labels) < 2 or labels[-1] != labels[-2] or len(labels[-1]) < 2:
        return kept
    some = np.asarray(draws[..., :_DRAWS_LOOKED_AT]).reshape(*kept.shape, -1)
    row, column = np.indices(kept.shape[-2:])
    is_one = (np.abs(some - 1) < _ROUNDING).all(axis=-1)
    has_unit_diagonal, varies = is_one[..., row == column].all(), np.ptp(some, axis=-1) > 0
    if np.allclose(some, some.swapaxes(-2, -3), rtol=_ROUNDING, atol=0) and (has_unit_diagonal or varies.any()):
        return kept & (row < column if has_unit_diagonal else row <= column)
    is_factor = not some[..., row < column, :].any() and is_one[..., 0, 0].all()
    return kept & (row >= column) & (row > 0) if is_factor else kept
