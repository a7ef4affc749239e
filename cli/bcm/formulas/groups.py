"""Effects that vary by group: `(x | g)`, `(x || g)`, `(x | id | g)` and `gr()`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bcm.formulas.defaults import Defaults
from bcm.formulas.design import Column, Geometry, design
from bcm.formulas.draft import Draft, Line, Part, listed
from bcm.formulas.notation import code, joined, label
from bcm.formulas.parsing import is_call, matched, needed, operands, switch, within, word
from bcm.formulas.priors import Slot
from bcm.formulas.terms import SPECIALS, Terms, crossed, expand
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression
from bcm.model.graph.notation import as_written


class Grouping(NamedTuple):
    """One factor on the right of a bar, with the terms on its left."""

    effects: Terms
    columns: list[Expression]
    """Several for an interaction."""
    is_correlated: bool
    shared: str
    """The id under which it is correlated with the effects of other formulas."""
    covariance: Expression | None
    span: Span


def groupings(bar: Expression, has_brms_terms: bool) -> Iterator[Grouping]:
    assert isinstance(bar, Call)
    (left, right), shared = operands(bar), ""
    if is_call(left, "|"):
        left, shared = operands(left)[0], word(operands(left)[1])
    for special in (each for each in within(left) if is_call(each, *SPECIALS, "offset", "mmc")):
        raise SpecError(f"{special.span.text} is not supported among a group's effects", special.span)
    effects, factors, is_double = expand(left), expand(right), bar.function.span.text == "||"
    if not factors.terms or not (effects.terms or effects.has_intercept):
        raise SpecError("this needs effects on the left and a group on the right", bar.span, "write (1 | g).")
    for term in factors.terms:
        columns, given = [factors.variables[name] for name in term], {}
        if is_call(columns[0], "mm"):
            raise SpecError("mm(), for membership of several groups, is not supported", columns[0].span)
        if len(columns) == 1 and is_call(columns[0], "gr"):
            given = matched(columns[0], ["group"], ["cor", "id", "cov"])
            columns = crossed(needed(given, "group", columns[0]))
        is_correlated = switch(given.get("cor"), not is_double)
        whole = Grouping(effects, columns, is_correlated, word(given.get("id"), shared), given.get("cov"), bar.span)
        if has_brms_terms:
            yield whole._replace(effects=effects.reread())
        else:
            yield from _split(whole) if is_double else [whole]


def _split(whole: Grouping) -> Iterator[Grouping]:
    """lme4's double bar parts the terms, and leaves the levels of one category correlated."""
    if whole.effects.has_intercept:
        yield whole._replace(effects=whole.effects.only([]))
    for term in whole.effects.terms:
        yield whole._replace(effects=whole.effects.only([term])._replace(has_intercept=False), is_correlated=True)


@dataclass
class _Block:
    """The effects that one line of the spec draws together."""

    grouping: Grouping
    group: str
    index: str
    correlation: str
    coefs: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    deviations: list[str] = field(default_factory=list)


class Groups:
    """Of all the linear models, since an id joins the effects of several."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.blocks: dict[object, _Block] = {}

    def terms(self, bar: Expression, part: Part, defaults: Defaults) -> Iterator[str]:
        draft = self.draft
        for grouping in groupings(bar, draft.request.has_brms_terms):
            block, span = self._block(grouping, defaults), grouping.span
            ones = Column("Intercept", (), np.ones(draft.frame.row_count), span)
            columns = [ones] * grouping.effects.has_intercept
            columns += design(grouping.effects, draft.frame.variable, draft)
            for column, spread in zip(columns, Geometry(columns, is_centred=False).spreads(), strict=True):
                coef = joined(*part, column.name)
                if any(coef in other.coefs for other in self.blocks.values() if other.group == block.group):
                    hint = "a term has an intercept unless it begins with 0 +, as in (0 + x | g)."
                    raise SpecError(f"'{column.name}' varies by {block.group} twice", span, hint)
                slot, wanted = part.slot("sd", column.name, block.group), f"r_{block.group}__{coef}"
                block.deviations.append(
                    draft.scale(f"sd_{block.group}__{coef}", slot, defaults.deviation(spread), span)
                )
                block.coefs.append(coef)
                block.names.append(draft.name(wanted))
                draft.show(wanted, block.names[-1], "r")
                yield column.times(f"{block.names[-1]}[{block.index}]")

    def write(self) -> None:
        for block in self.blocks.values():
            self.draft.effects += [Line(text, block.grouping.span) for text in self._lines(block)]

    def _block(self, grouping: Grouping, defaults: Defaults) -> _Block:
        group = ":".join(map(label, grouping.columns))
        key = grouping.shared or len(self.blocks)
        if key not in self.blocks:
            self.blocks[key] = _Block(grouping, group, self.draft.index(grouping.columns), defaults.correlation)
        if self.blocks[key].group != group:
            raise SpecError(f"the id '{key}' is also that of another group", grouping.span, "give each its own.")
        return self.blocks[key]

    def _lines(self, block: _Block) -> list[str]:
        draft, grouping, index = self.draft, block.grouping, block.index
        names, known = block.names, grouping.covariance and self._matrix(grouping.covariance)
        if not (grouping.is_correlated and names[1:]):
            density = "multi_normal(0, {sd}^2 * {known})" if known else "dnorm(0, {sd})"
            pairs = zip(names, block.deviations, strict=True)
            return [f"{name}[{index}] ~ {density.format(sd=sd, known=known)}" for name, sd in pairs]
        prior = draft.priors.choose(Slot("cor", group=block.group), block.correlation)
        rho = draft.correlations(f"Rho_{block.group}", prior, grouping.span, f"cor_{block.group}", block.coefs)
        mixing = []
        if known:  # the levels are drawn apart, and then mixed
            root = draft.define(f"L_{block.group}", f"cholesky_decompose({known})", grouping.span)
            names = [draft.name(f"z_{block.group}__{coef}") for coef in block.coefs]
            mixing = [f"{name} <- {root} %*% {apart}" for name, apart in zip(block.names, names, strict=True)]
        return [*mixing, f"{listed(names)}[{index}] ~ multi_normal(0, {rho}, {listed(block.deviations)})"]

    def _matrix(self, written: Expression) -> str:
        frame, node = self.draft.frame, self.draft.request.matrices.get(word(written), written)
        if word(node) not in (*frame.table.names, *frame.derived):
            hint = f'name its file on a line above: data({code(node)} = "{word(node)}.csv").'
            raise SpecError(f"there is no matrix '{word(node)}'", written.span, hint)
        return as_written(word(node))
