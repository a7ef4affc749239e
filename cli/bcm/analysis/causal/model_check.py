"""Whether a model's predictors identify an effect, if the spec's diagram is right."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import networkx as nx

from bcm.analysis.causal.diagram import Diagram, in_order
from bcm.analysis.causal.identification import Estimand, adjustment_sets, are_instruments, obstacles, open_path
from bcm.analysis.prediction import mediators
from bcm.analysis.prediction.values import column_name
from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import variates
from bcm.model.graph.expressions import Ref
from bcm.model.graph.nodes import Data, Factor
from bcm.model.queries.predictors import Predictors


class Verdict(NamedTuple):
    sentences: list[str]
    cautions: list[str]
    doubts: list[str]


class DiagramCheck:
    def __init__(self, bound: Bound, diagram: Diagram) -> None:
        self.bound, self.model, self.diagram = bound, bound.model, diagram
        self._columns = Predictors(self.model, self.model.expressions, per_level=True)

    def verdict(self, cause: str, lines: Sequence[Factor], is_total: bool) -> Verdict:
        """Of the effect of a node on the outcomes of these lines."""
        found, exposure = Verdict([], [], []), self._variable(cause)
        for line in lines:
            own = [name for name in variates(self.model, line) if self._variable(name) != exposure]
            for name in own or [cause]:
                if not (exposure and (outcome := self._variable(name))):
                    absent = self.model.shown(name if exposure else cause)
                    found.cautions.append(f"the diagram has no '{absent}', so it cannot vouch for this effect")
                elif outcome != exposure:
                    self._judge(found, Estimand(exposure, outcome), cause, line, is_total)
        return Verdict(*(list(dict.fromkeys(each)) for each in found))

    def _judge(self, found: Verdict, estimand: Estimand, cause: str, line: Factor, is_total: bool) -> None:
        model, (exposure, outcome, _) = self.model, estimand
        followed = mediators.read_by(model, mediators.affected(model, [cause]), line.inputs) if is_total else []
        followed = [each for each in followed if each is not line]
        held = self._held([line, *followed], followed) - {exposure}
        between = in_order(held & self.diagram.mediators(exposure, outcome))
        if between and not is_total:
            estimand = estimand._replace(is_direct=True)
        if instrument := self._instrument(estimand, line, held):
            found.sentences.append(f"By the diagram, the instrument {instrument} identifies {estimand}.")
            return
        reasons = obstacles(self.diagram, estimand, held) or list(self._broken_links(exposure, line, followed))
        if not reasons:
            holding = f", with {listing(between)} held" * estimand.is_direct
            found.sentences.append(f"By the diagram, the model identifies {estimand}{holding}.")
            return
        sets = [listing(names, 12) or "nothing" for names in adjustment_sets(self.diagram, estimand)[:3]]
        advice = (
            f"Adjusting for {'; or for '.join(sets)} would" if sets else "No adjustment for observed variables would"
        )
        found.doubts.append(f"by the diagram, the model does not identify {estimand}: {'; '.join(reasons)}. {advice}")

    def _broken_links(self, exposure: str, last: Factor, followed: Sequence[Factor]) -> Iterator[str]:
        """Through mediators, the total effect is right if each line has it right, and leaves out nothing that moves."""
        for line in [*followed, last] if followed else ():
            earlier = [each for each in mediators.read_by(self.model, followed, line.inputs) if each is not line]
            held, own = self._held([line, *earlier], earlier) - {exposure}, self._read_by(line)
            for name in self._outcomes([line]) - {exposure}:
                yield from obstacles(self.diagram, Estimand(exposure, name), held)
                tied = {each for each in held if not nx.is_d_separator(self.diagram.graph, each, exposure, set())}
                for omitted in in_order({exposure, *tied, *self._outcomes(earlier)} - own - {name}):
                    if path := open_path(self.diagram.graph, omitted, name, own):
                        yield f"the line for {name} leaves out {omitted}, and {self.diagram.path_text(path)} is open"

    def _instrument(self, estimand: Estimand, line: Factor, held: Collection[str]) -> str | None:
        """Where the exposure is an outcome of the same joint line, one that only the exposure's part reads."""
        if estimand.exposure not in self._outcomes([line]):
            return None
        mean = self.model.definition(line.arguments[0])
        names = [self._variable(name) for name in variates(self.model, line)]
        if len(mean.operands) != len(names):
            return None
        adjusted = self._read_by(line._replace(arguments=(mean.operands[names.index(estimand.outcome)],)))
        adjusted -= {estimand.exposure}
        offered = set(held) - adjusted
        return listing(in_order(offered)) if are_instruments(self.diagram, estimand, offered, adjusted) else None

    def _held(self, lines: Sequence[Factor], followed: Sequence[Factor]) -> set[str]:
        return {name for line in lines for name in self._read_by(line)} - self._outcomes([*followed, lines[0]])

    def _outcomes(self, lines: Sequence[Factor]) -> set[str]:
        names = (self._variable(name) for line in lines for name in variates(self.model, line))
        return set(filter(None, names))

    def _read_by(self, line: Factor) -> set[str]:
        """The variables that it is conditioned on: by its predictors, by what it estimates, and by its condition."""
        predictors = Predictors(self.model, line.inputs, per_level=True)
        varying = (expr.name for expr in self.model.varying(predictors.roots) if isinstance(expr, Ref) and expr.dims)
        found = {self.model.shown(name) for name in varying} & set(self.diagram.variables)
        pending = [*predictors.used, *Predictors(self.model, [line.where] if line.where else []).used]
        while pending:
            name = pending.pop()
            if variable := self._variable(name):
                found.add(variable)
            else:
                pending += self._columns.parents[name]
        return found - self._outcomes([line])

    def _variable(self, name: str) -> str | None:
        """The diagram's name for a column: its own, or that of another form of the same one."""
        sources = self._columns.sources(name) if name in self._columns.parents else set()
        alike = [each for each in self._columns.parents if len(sources) == 1 and self._columns.sources(each) == sources]
        for each in [name, *alike]:
            is_data = isinstance(self.model.nodes[each], Data)
            for spelling in (self.model.shown(each), column_name(self.bound, each) if is_data else ""):
                if spelling in self.diagram.variables:
                    return spelling
        return None
