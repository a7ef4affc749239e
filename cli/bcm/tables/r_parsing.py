"""The objects in R's files, as the rdata library parses them, before any class is given a meaning.

The library's own conversion goes through pandas, where one odd column spoils a whole file.
"""

import io
from typing import Any

import numpy as np
from rdata.parser import CharFlags, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

from bcm.numerics.arrays import Array

_NUMERIC = ("LGL", "INT", "REAL", "CPLX")
_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 24, 248, 250, 252
_HAS_ATTRIBUTES = 1 << 9
"""From serialize.c, in R's source."""


class RValue:
    """A vector or a list with its attributes, which are unpacked only when they are asked for."""

    def __init__(self, node: Any, encoding: str) -> None:
        node = node.referenced_object or node
        self._node, self._encoding, self._attributes = node, encoding, node.attributes
        self.type: str = node.info.type.name
        if node.info.type is RObjectType.ALTREP:
            self._attributes = node.value[2]
            self.type = RObjectType(int(self._pairs(node.value[0])[2][1].cells()[0])).name

    @property
    def is_atomic(self) -> bool:
        return self.type in (*_NUMERIC, "STR")

    def attribute(self, name: str) -> "RValue | None":
        return dict(self._pairs(self._attributes)).get(name)

    def plain(self, name: str) -> list[Any]:
        """The cells of an attribute, or none if it is absent."""
        found = self.attribute(name)
        return found.cells().tolist() if found and found.is_atomic else []

    def members(self) -> list[tuple[str, "RValue"]]:
        """Those of a list or a workspace, with "" where one has no name."""
        if self.type != "VEC":
            return self._pairs(self._node)
        wrapped = self._node.info.type is RObjectType.ALTREP
        nodes = self._node.value[1].value[0].value if wrapped else self._node.value
        names = self.plain("names") or [""] * len(nodes)
        return [(name or "", self._child(node)) for name, node in zip(names, nodes, strict=True)]

    def cells(self) -> Array:
        """Numbers as floats with NaN for NA, or text as objects with None."""
        if self._node.info.type is RObjectType.ALTREP:
            return self._expanded()
        if self.type == "STR":
            return np.array([self._text(node) for node in self._node.value], dtype=object)
        values = self._node.value
        return values if self.type in ("REAL", "CPLX") else np.ma.filled(values.astype(float), np.nan)

    def _expanded(self) -> Array:
        """R saves some vectors as a recipe. The library miscounts `10:1`, and loses NA in `as.character(x)`."""
        recipe, state, _ = self._node.value
        kind = self._text(self._pairs(recipe)[0][1]._node.value) or ""
        if kind.startswith("compact_"):
            count, start, step = state.value
            return start + step * np.arange(int(count))
        inner = self._child(state.value[0])
        if kind == "deferred_string":
            penalty = int(self._child(state.value[1]).cells()[0])
            return np.array([_as_character(x, inner.type, penalty) for x in inner.cells().tolist()], dtype=object)
        if not kind.startswith("wrap_"):
            raise NotImplementedError(f"it holds a vector that only the R package behind '{kind}' can read")
        return inner.cells()

    def _pairs(self, node: Any) -> list[tuple[str, "RValue"]]:
        pairs = []
        while node is not None and node.info.type is RObjectType.LIST:
            name = self._text((node.tag.referenced_object or node.tag).value) if node.tag else ""
            pairs.append((name or "", self._child(node.value[0])))
            node = node.value[1]
        return pairs

    def _child(self, node: Any) -> "RValue":
        return RValue(node, self._encoding)

    def _text(self, node: Any) -> str | None:
        flags = node.info.gp
        encoding = "cp1252" if flags & CharFlags.LATIN1 else "utf-8" if flags & CharFlags.UTF8 else self._encoding
        return None if node.value is None else node.value.decode(encoding, errors="backslashreplace")


def _as_character(number: float, kind: str, penalty: int) -> str | None:
    """R's spelling: 15 digits, in scientific notation where that is shorter."""
    if not np.isfinite(number):
        return None if np.isnan(number) else "Inf" if number > 0 else "-Inf"
    number = float(f"{number:.15g}") + 0
    fixed, scientific = np.format_float_positional(number, trim="-"), np.format_float_scientific(number, trim="-")
    return scientific if kind == "REAL" and len(fixed) > len(scientific) + penalty else fixed


class _Parser(ParserXDR):  # type: ignore[misc]
    """Steps over what the library stops at: raw bytes, and the environments that functions and models refer to."""

    def parse_R_object(self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None) -> Any:
        references = [] if reference_list is None else reference_list
        if len(head := self.file.read(4)) < 4:
            raise EOFError("it ends too soon")
        flags = int.from_bytes(head)
        kind = flags & 0xFF
        if info_int or kind not in (_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
            self.file.seek(-4, io.SEEK_CUR)
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        passed = RObject(RObjectInfo(RObjectType.ANY, False, False, False, 0, 0), None, None)
        if kind == _RAW:
            self.parse_string(self.parse_int())
        elif kind == _PACKAGE:
            self.parse_int()
            for _ in range(self.parse_int()):
                self.parse_R_object(references)
            references.append(passed)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references, bytecode_rep_list)
        return passed


def parse(content: bytes) -> RValue:
    """`content` is what follows a workspace's first line, or the whole of an .rds file."""
    if content.startswith(b"X\n"):
        parser = _Parser(memoryview(content)[2:], expand_altrep=False, altrep_constructor_dict={})
        parsed = parser.parse_all()
        parser.check_complete()
    else:
        parsed = parse_data(content, expand_altrep=False)
    native = parsed.extra.encoding
    return RValue(parsed.object, "utf-8" if native in (None, "ANSI_X3.4-1968", "unknown") else native)
