"""The data block. Whatever needs no parameter is computed once, in NumPy, and passed in."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from bcm.codegen.naming import Namer, safe_comment
from bcm.codegen.tree import Identifier, StanExpr, StanType, StanVariable
from bcm.model.binding.bound import Bound
from bcm.model.graph.expressions import Apply, Codes, Computed, Dim, Dims, Expr, PerLevel, Ref, is_call
from bcm.model.graph.lags import Lag
from bcm.model.graph.notation import written
from bcm.numerics.arrays import Array

_SIZE = StanType("int", bounds={"lower": 0})


class DataBlock:
    def __init__(self, bound: Bound, namer: Namer) -> None:
        self.bound = bound
        self.namer = namer
        self.sizes: list[StanVariable] = []
        self.variables: list[StanVariable] = []
        self.values: dict[str, Callable[[], Array]] = {}
        """Put off, so that a program's text alone costs no copy of the data."""

    def size(self, dim: Dim) -> Identifier:
        prefix = "K" if dim.kind in ("columns", "loose") else "N"
        name = self.namer(dim, f"{prefix}_{dim.name}" if dim.name.replace(".", "_").isidentifier() else prefix)
        if name not in self.values:
            self.values[name] = partial(np.asarray, self.bound.size(dim))
            comment = dim.words(plural=True)
            self.sizes.append(StanVariable(_SIZE, name, comment=safe_comment(comment)))
        return name

    def real_type(self, dims: Dims) -> StanType:
        return StanType(("real", "vector", "matrix")[len(dims)], list(map(self.size, dims)))

    def variable(self, expr: Expr, integer: bool = False) -> Identifier:
        """The name of a data expression, declared when first asked for."""
        name = self.namer(self._key(expr, integer), _wanted_name(expr))
        if name not in self.values:
            self.values[name] = partial(self._value, expr, integer)
            declared = self._integer_type(expr) if integer else self.real_type(expr.dims)
            comment = expr.comment if isinstance(expr, Computed) else written(expr)
            self.variables.append(StanVariable(declared, name, comment=safe_comment(comment) * (comment != name)))
        return name

    def positions(self, wanted: str, chosen: Array, comment: str) -> tuple[list[Identifier], Identifier]:
        """The names of the chosen cells' index arrays, one for each axis, and of their number."""
        key = (wanted, chosen.tobytes())
        count = self.namer((key, "count"), f"N_{wanted}")
        names = [self.namer((key, axis), wanted) for axis in range(chosen.ndim)]
        if count not in self.values:
            self.values[count] = partial(np.asarray, np.count_nonzero(chosen))
            self.sizes.append(StanVariable(_SIZE, count))
            declared = StanType("int", bounds={"lower": 1}, array=[count])
            for name, indices in zip(names, np.argwhere(chosen).T, strict=True):
                self.values[name] = partial(np.add, indices, 1)
                self.variables.append(StanVariable(declared, name, comment=safe_comment(comment)))
        return names, count

    def worked_out(
        self, key: Hashable, wanted: str, value: Array, sizes: Sequence[Identifier], comment: str = ""
    ) -> Identifier:
        """The name of a number or an array that is no expression of the graph."""
        name = self.namer(key, wanted)
        if name not in self.values:
            self.values[name] = partial(np.asarray, value)
            declared = StanType("int" if value.dtype.kind == "i" else "real", array=sizes)
            self.variables.append(StanVariable(declared, name, comment=safe_comment(comment)))
        return name

    def _value(self, expr: Expr, integer: bool) -> Array:
        # Cells that a line leaves out may be missing. Another cell's value keeps what is computed from them finite.
        value = self.bound.value(expr)
        if (gaps := np.isnan(value)).any():
            value = np.where(gaps, next(iter(value[~gaps]), float(isinstance(expr, Codes))), value)
        value = np.nan_to_num(value)
        return value.astype(np.int64) if integer else value

    def _key(self, expr: Expr, integer: bool) -> Hashable:
        if isinstance(expr, Codes):
            return self._key(expr.operands[0], True), expr.among
        if isinstance(expr, PerLevel):
            return self._key(expr.operands[0], integer), expr.dims
        if isinstance(expr, Ref):
            return expr.name, integer
        return expr, integer

    def _integer_type(self, expr: Expr) -> StanType:
        bounds: dict[str, StanExpr] = {"lower": 1, "upper": self.size(expr.among)} if isinstance(expr, Codes) else {}
        return StanType("int", bounds=bounds, array=list(map(self.size, expr.dims)))


def _wanted_name(expr: Expr) -> str:
    if isinstance(expr, Ref | Computed):
        return expr.shown if isinstance(expr, Ref) else expr.name
    if is_call(expr, "earlier"):
        return "earlier"
    if isinstance(expr, Codes) and not expr.dims:
        return f"position_of_{written(expr)}"
    names = [name for operand in expr.operands if (name := _wanted_name(operand)) != "value"]
    if not names:
        return "value"
    if not isinstance(expr, Apply):
        return f"lag_{names[0]}" if isinstance(expr, Lag) else names[0]
    if expr.function.name.isidentifier():
        return f"{expr.function.name}_{names[0]}"
    return names[0].removesuffix("_term") + "_term"
