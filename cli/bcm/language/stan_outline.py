"""The little that bcm reads of a user's Stan program: its blocks, declarations and a few statements.

Stan's compiler has accepted the text before any of this is relied on.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_BLOCK_NAMES = r"functions|(?:transformed\s+)?(?:data|parameters)|model|generated\s+quantities"
_RANKS = {
    **dict.fromkeys(["int", "real", "complex"], 0),
    **dict.fromkeys(["vector", "row_vector", "simplex", "unit_vector", "ordered", "positive_ordered"], 1),
    **dict.fromkeys(["sum_to_zero_vector", "complex_vector", "complex_row_vector"], 1),
    **dict.fromkeys(["matrix", "complex_matrix", "sum_to_zero_matrix", "corr_matrix", "cov_matrix"], 2),
    **dict.fromkeys(["cholesky_factor_corr", "cholesky_factor_cov"], 2),
    **dict.fromkeys(["row_stochastic_matrix", "column_stochastic_matrix"], 2),
}
_DECLARATION = re.compile(
    rf"\s*(?:array\s*\[(?P<array>[^]]*)\]\s*)?(?P<type>{'|'.join(_RANKS)})\b"
    r"\s*(?:<.*?>)?\s*(?:\[(?P<sizes>[^]]*)\])?\s*(?P<names>[A-Za-z].*)",
    re.DOTALL,
)
_INCLUDE = re.compile(r'#include\s+(?:"([^"\n]+)"|<([^>\n]+)>|(\S+))')


class Declared(NamedTuple):
    type: str
    rank: int
    sizes: tuple[str, ...]
    """As written, where they hold no brackets."""


def is_stan(text: str) -> bool:
    """No spec has a brace outside its comments and quotes."""
    return bool(re.match(rf"\s*(#include\b|({_BLOCK_NAMES})\s*\{{)", _code(text)))


def includes(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each starts and ends, and the file that it names."""
    for found in re.finditer("#include", _code(text)):
        if named := _INCLUDE.match(text, found.start()):
            yield named.start(), named.end(), next(filter(None, named.groups()))


def without_prints(text: str) -> str:
    """The embedded engine would write them in among the tables."""
    for found in reversed(list(re.finditer(r"\bprint\s*\([^;]*;", _code(text)))):
        text = text[: found.start()] + "{}" + text[found.end() :]
    return text


class Outline:
    def __init__(self, text: str) -> None:
        self.blocks: dict[str, str] = {}
        """The inside of each, without comments."""
        code = _NOT_CODE.sub(lambda found: '""' if found[0].startswith('"') else " ", without_prints(text))
        depth = start = end = 0
        for brace in re.finditer("[{}]", code):
            depth += 1 if brace[0] == "{" else -1
            if brace[0] == "{" and depth == 1:
                start = brace.end()
            elif depth == 0:
                self.blocks[" ".join(code[end : start - 1].split())] = code[start : brace.start()]
                end = brace.end()

    def only(self, *names: str) -> str:
        """A program of these blocks."""
        return "".join(f"{name} {{{inside}}}\n" for name, inside in self.blocks.items() if name in names)

    def declared(self, *blocks: str) -> dict[str, Declared]:
        """At the top of these blocks. Tuples are left out."""
        inside = _emptied(";".join(self.blocks.get(name, "") for name in blocks), "{}", ";")
        return dict(pair for statement in inside.split(";") for pair in _declarations(statement))

    def variates(self) -> list[tuple[str, bool]]:
        """What the densities in the statements about log_lik are of, and whether each is a mass."""
        statements = ";".join(self.blocks.get(name, "") for name in ("transformed parameters", "generated quantities"))
        about = ";".join(each for each in statements.split(";") if re.search(r"\blog_lik\b", each))
        return [(name, kind == "m") for kind, name in re.findall(r"_lp([dm])f\s*\(\s*(\w+)\s*[\[|]", about)]

    def truncated_vectors(self) -> Iterator[str]:
        """The left of each truncated statement, if it may be a vector of unknowns and the right has unknowns too."""
        statements = re.split("[;{}]", everything := ";".join(self.blocks.values()))
        every = [pair for each in statements for pair in _declarations(each)]
        known = self.declared("data", "transformed data").keys()
        counters = {*re.findall(r"\bfor\s*\(\s*(\w+)", everything), *(name for name, d in every if not d.rank)}
        for found in filter(None, (re.fullmatch(r"(.*)~(.*\)\s*T\s*\[.*)", each, re.DOTALL) for each in statements)):
            left = re.sub(r"^\s*((for|if|while)\s*\(((?:[^()]|\([^()]*\))*)\)\s*|else\b\s*)*", "", found[1]).strip()
            if _variables(left) - counters <= known or _variables(found[2]) - {"T"} <= known:
                continue
            cell = re.fullmatch(r"(\w+)\s*(?:\[([\w\s,]*)\])?", left)
            indices = re.findall(r"\w+", cell[2] or "") if cell else []
            ranks = {declared.rank for name, declared in every if cell and name == cell[1]}
            if ranks != {len(indices)} or not all(each.isdecimal() or each in counters for each in indices):
                yield left


def _code(text: str) -> str:
    """With blanks for comments and quotes, so that positions stay."""
    return _NOT_CODE.sub(lambda found: " " * len(found[0]), text)


def _variables(code: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z]\w*\b(?!\s*\()", code))


def _emptied(code: str, pair: str, filling: str, kept: int = 0) -> str:
    """With `filling` in place of all that these brackets enclose, below the depth that is `kept`."""
    parts, depth = [], 0
    for part in re.split(f"([{re.escape(pair)}])", code):
        depth += part == pair[0]
        parts.append(part if depth <= kept else filling * (part == pair[1] and depth == kept + 1))
        depth -= part == pair[1]
    return "".join(parts)


def _declarations(statement: str) -> Iterator[tuple[str, Declared]]:
    if found := _DECLARATION.fullmatch(_emptied(_emptied(statement, "()", "()"), "[]", "()", kept=1)):
        array, own = ([size.strip() for size in (found[key] or "").split(",") if size] for key in ("array", "sizes"))
        declared = Declared(found["type"], len(array) + _RANKS[found["type"]], (*array, *own))
        for part in _emptied(found["names"], "[]", "").split(","):
            if name := re.match(r"\s*(\w+)", part):
                yield name[1], declared
