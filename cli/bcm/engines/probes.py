"""Questions about a user's program that only Stan can answer, put to the embedded engine as small programs."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import stanli

from bcm.engines.embedded import EmbeddedSession
from bcm.engines.interface import Program
from bcm.engines.stan_json import stan_json
from bcm.engines.stan_output import shapes_of
from bcm.errors import InputError
from bcm.language.stan_outline import Outline
from bcm.numerics.arrays import Array


def require_valid(text: str, name: str, folder: Path | None = None) -> None:
    """Stan's own message shows the line."""
    try:
        stanli.stan_to_mir(text, include_paths=folder)
    except RuntimeError as error:
        raise InputError(str(error).replace("'string'", f"'{name}'").strip()) from None


def declared_shapes(outline: Outline, data: Mapping[str, Array], names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Of some of the data. What Stan finds wrong with any of it is the user's to mend."""
    asked = "".join(f"array[size(dims({name}))] int dims_of_{name} = dims({name});" for name in names)
    try:
        model = _built(f"{outline.only('functions', 'data')} generated quantities {{ int one_ = 1; {asked} }}", data)
        fit = model.sample(chains=1, warmup=0, samples=1, refresh=0)
    except RuntimeError as error:
        raise InputError(f"the data does not suit the program: {error}") from None
    shapes, declared = (
        {name: np.ravel(fit[f"dims_of_{name}"]).astype(int).tolist() for name in names},
        outline.declared("data"),
    )
    for name, shape in shapes.items():
        if len(shape) > declared[name].rank:  # Stan's dims() has a vector as a matrix of one column or row
            del shape[-2 if "row_vector" in declared[name].type else -1]
    return {name: tuple(shape) for name, shape in shapes.items()}


class Transforms:
    """The program without its model. Its density is the Jacobian alone, and its draws are the parameters."""

    def __init__(self, outline: Outline, data: Mapping[str, Array]) -> None:
        blocks = ["functions", "data", "transformed data", "parameters"]
        blocks += ["transformed parameters"] * ("jacobian" in outline.blocks.get("transformed parameters", ""))
        self.session = EmbeddedSession(Program(outline.only(*blocks), data, {}, lambda _: {}, lambda _: np.empty(0)))
        self.size: int = self.session.model.n_unconstrained
        self.shapes = shapes_of(self.session.model.constrained_names)

    def constrain(self, point: Array) -> dict[str, Array]:
        values = self.session.values_at(point[None], 1)
        return {name: values[name][..., 0] for name in self.shapes}

    def unconstrain(self, values: Mapping[str, Array]) -> Array:
        """NaN if a value is outside its support."""
        try:
            return np.asarray(self.session.model.unconstrain(stan_json(values).decode()))
        except ValueError:
            return np.full(self.size, np.nan)


def _built(code: str, data: Mapping[str, Array]) -> Any:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return stanli.Model(stan_code=code, data=stan_json(data).decode())
