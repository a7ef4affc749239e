"""A user's Stan program with its data, checked against each other before any engine sees them."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bcm.engines.probes import declared_shapes, require_valid
from bcm.errors import InputError, closest, did_you_mean, listing
from bcm.inference.programs.fitted import UserProgram
from bcm.language.stan_outline import Declared, Outline
from bcm.numerics.arrays import Array
from bcm.tables.reading import read_deep_arrays
from bcm.workflow.inputs import Inputs
from bcm.workflow.provenance import Place


def user_program(inputs: Inputs) -> UserProgram:
    source, path = inputs.source, inputs.place.path
    try:
        require_valid(source.text, source.name)
    except InputError:
        if path and inputs.place.is_readable:  # whose lines are the user's, where it includes other files
            require_valid(path.read_text(encoding="utf-8-sig", errors="replace"), source.name, path.parent)
        raise
    outline = Outline(source.text)
    declared = outline.declared("data")
    if re.search(r"\btuple\b", outline.blocks.get("data", "")):
        raise InputError(f"{source.name} has a tuple among its data", "declare each of its parts by itself.")
    if not any(outline.blocks.get(name, "").strip() for name in ("parameters", "generated quantities")):
        raise InputError(f"{source.name} has no parameters and no generated quantities")
    if inputs.uses_saved_copy and declared:
        raise InputError(f"the data of this fit of {source.name} is out of reach", "give it with --data.")
    data = _data(declared, _given(inputs, declared), inputs.options.constants)
    containers = [name for name, each in declared.items() if each.rank and data[name].size]
    for name, shape in declared_shapes(outline, data, containers).items():
        if data[name].shape != shape and "complex" not in declared[name].type:  # the embedded engine would misread it
            sizes = [" by ".join(map(str, each)) or "a single value" for each in (shape, data[name].shape)]
            hint = "transpose it." if data[name].shape == shape[::-1] else ""
            raise InputError(f"the program declares '{name}' as {sizes[0]}, and in the data it is {sizes[1]}", hint)
    return UserProgram(source, data)


def _given(inputs: Inputs, declared: Mapping[str, Declared]) -> dict[str, Callable[[], Any]]:
    """Put off, since a table may hold columns that cannot be read and are not needed."""
    if inputs.main is None:
        return {}
    values = inputs.main.data
    if isinstance(values, Mapping):
        return {name: partial(values.__getitem__, name) for name in values}
    may_be_deep = isinstance(values, str | Path | Place) and any(each.rank > 2 for each in declared.values())
    deep = read_deep_arrays(inputs.main.bytes, inputs.main.place.name) if may_be_deep else {}
    return {name: partial((deep if name in deep else inputs.table).__getitem__, name) for name in inputs.table.names}


def _data(
    declared: Mapping[str, Declared], given: Mapping[str, Callable[[], Any]], constants: Mapping[str, str]
) -> dict[str, Array]:
    """A size that is not given is that of a variable which is declared with it."""
    if unknown := constants.keys() - declared.keys():
        hint = did_you_mean(min(unknown), declared, "variables")
        raise InputError(f"cannot set '{min(unknown)}': the program's data block does not declare it", hint)
    data = {name: _numbers(name, given[name](), declared[name]) for name in declared if name in given}
    data |= {name: _numbers(name, _set_to(text), declared[name]) for name, text in constants.items()}
    for name, values in list(data.items()):
        for size, length in zip(declared[name].sizes, values.shape, strict=False):
            if size in declared:
                data.setdefault(size, np.asarray(length))
    if lacking := [name for name in declared if name not in data]:
        likely = closest(lacking[0], given.keys() - declared.keys())
        hint = f"is '{likely}' meant? Otherwise add it" if likely else "add it" if given else "name a file with --data"
        raise InputError(
            f"the data lacks {listing(lacking)}", f"{hint}, or give a number with --set {lacking[0]}=VALUE."
        )
    return data


def _set_to(text: str) -> Any:
    return text.removeprefix("c(").removesuffix(")").split(",") if text.startswith("c(") else text


def _numbers(name: str, given: Any, declared: Declared) -> Array:
    try:
        values = np.asarray(given, dtype=float)  # which reads Stan's "Inf" and "NaN" too
    except (ValueError, TypeError, OverflowError):
        hint = "Stan takes no text, so number any categories from 1."
        raise InputError(f"'{name}' is not a number or a rectangular array of numbers", hint) from None
    if values.size == 1 and "complex" not in declared.type:  # R does not tell a number from a vector of one
        values = values.reshape((1,) * declared.rank)
    if declared.type != "int":
        return values
    if (is_bad := (values != np.round(values)) | (np.abs(values) >= 2**31)).any():
        first = values[is_bad].flat[0]
        raise InputError(
            f"'{name}' is declared int, but holds {'a missing value' if np.isnan(first) else f'{first:g}'}"
        )
    return values.astype(np.int64)
