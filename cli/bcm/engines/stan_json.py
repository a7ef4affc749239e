"""Arrays in the JSON format that both engines read."""

import json
from collections.abc import Mapping

import numpy as np
import orjson

from bcm.numerics.arrays import Array


def stan_json(values: Mapping[str, Array]) -> bytes:
    """Every number is written with the digits that give it back exactly."""
    return orjson.dumps({name: _encodable(np.asarray(value)) for name, value in values.items()})


def _encodable(array: Array) -> orjson.Fragment:
    array = np.asarray(array, np.int64 if array.dtype.kind in "biu" else np.float64, order="C")
    if array.ndim and array.size and np.isfinite(array).all():
        return orjson.Fragment(orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY))
    # orjson is over ten times faster, but writes null where Stan wants Infinity or NaN.
    return orjson.Fragment(json.dumps(array.tolist()))
