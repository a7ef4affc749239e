"""Whether a model's predictors identify an effect, if the spec's diagram is right."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import networkx as nx

from bcm.analysis.causal.diagram import Diagram, in_order
from bcm.analysis.causal.identification import Estimand, adjustment_sets, are_instruments, obstacles, open_path
from bcm.analysis.prediction import mediators
from bcm.analysis.prediction.expected import mean_of
from bcm.analysis.prediction.values import column_name
from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import leaves_the_row, variates
from bcm.model.graph.expressions import ROWS, Column, Expr, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Factor
from bcm.model.queries.dependence import Lineage
from bcm.model.queries.predictors import Predictors


class Verdict(NamedTuple):
    sentences: list[str]
    cautions: list[str]
    doubts: list[str]


class DiagramCheck:
    def __init__(self, bound: Bound, diagram: Diagram) -> None:
        self.bound, self.model, self.diagram = bound, bound.model, diagram
        self._lineage = Lineage(self.model, stop=_makes_another_variable)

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
        choosing = self._choosing_rows([line, *followed]) - {exposure}
        if outcome in choosing and not (line.lower or line.upper):
            found.doubts.append(f"the rows are chosen by the outcome, so the model does not identify {estimand}")
            return
        choosing -= {outcome}
        between = in_order(held & self.diagram.mediators(exposure, outcome))
        if between and not is_total:
            estimand = estimand._replace(is_direct=True)
        if instrument := self._instrument(estimand, line, held, choosing):
            found.sentences.append(f"By the diagram, the instrument {instrument} identifies {estimand}.")
            return
        reasons = obstacles(self.diagram, estimand, held) or list(self._broken_links(exposure, line, followed))
        if not reasons and (reasons := obstacles(self.diagram, estimand, held | choosing)):
            reasons.insert(0, f"the rows are chosen by {listing(in_order(choosing - held))}")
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

    def _instrument(self, estimand: Estimand, line: Factor, held: set[str], choosing: set[str]) -> str | None:
        """Where the exposure is an outcome of the same joint line, one that only the exposure's part reads."""
        if estimand.exposure not in self._outcomes([line]):
            return None
        mean = self.model.definition(line.arguments[0])
        names = [self._variable(name) for name in variates(self.model, line)]
        if len(mean.operands) != len(names):
            return None
        adjusted = self._read_by(line, mean.operands[names.index(estimand.outcome)])
        adjusted -= {estimand.exposure}
        offered = held - adjusted
        givens = adjusted, adjusted | (choosing - offered)
        is_sound = all(are_instruments(self.diagram, estimand, offered, given) for given in givens)
        return listing(in_order(offered)) if is_sound else None

    def _held(self, lines: Sequence[Factor], followed: Sequence[Factor]) -> set[str]:
        return {name for line in lines for name in self._read_by(line)} - self._outcomes([*followed, lines[0]])

    def _outcomes(self, lines: Sequence[Factor]) -> set[str]:
        names = (self._variable(name) for line in lines for name in variates(self.model, line))
        return set(filter(None, names))

    def _read_by(self, line: Factor, mean: Expr | None = None) -> set[str]:
        """The variables that its mean is adjusted for: as predictors, as what it estimates, or by rows of one value."""
        model, mean = self.model, mean or mean_of(line)
        roots = Predictors(model, [mean] if mean else line.inputs, per_level=True).roots
        tests = (test for whole in filter(None, [*model.filters, line.where]) for test in _all_of(model, whole))
        has_strata = sum(each.name == line.name for each in model.likelihoods) > 1
        strata = [line.where] if line.where and has_strata else []
        return self._variables_in([*roots, *strata, *filter(_is_fixing, tests)]) - self._outcomes([line])

    def _choosing_rows(self, lines: Sequence[Factor]) -> set[str]:
        """To keep a range of a variable can open a path, but it closes none."""
        conditions = self._variables_in(line.where for line in lines if line.where) - self._outcomes(lines)
        return self._variables_in(self.model.filters) | conditions

    def _variables_in(self, roots: Iterable[Expr]) -> set[str]:
        """Those that are read in the same row, and not those that they are computed from."""

        def variable(expr: Expr) -> str | None:
            if not (isinstance(expr, Ref | Column) and expr.dims):
                return None
            if isinstance(expr, Ref) and expr.is_data:
                return self._variable(expr.name)
            name = expr.name if isinstance(expr, Column) else self.model.shown(expr.name)
            return name if name in self.diagram.variables else None

        def ends(expr: Expr) -> bool:
            return _makes_another_variable(expr) or bool(expr.is_data and variable(expr))

        return set(filter(None, map(variable, self.model.reach(roots, ends))))

    def _sources(self, name: str) -> set[str]:
        columns = {each for each in self._lineage.ancestors([name]) if self.model.nodes[each].dims}
        return {each for each in columns if columns.isdisjoint(self._lineage.parents[each])}

    def _variable(self, name: str) -> str | None:
        """The diagram's name for a column: its own, or that of another form of the same one."""
        sources = self._sources(name)
        columns = (each for each, node in self.model.nodes.items() if isinstance(node, Data) and ROWS in node.dims)
        alike = [each for each in columns if len(sources) == 1 and self._sources(each) == sources]
        for each in [name, *alike]:
            is_data = isinstance(self.model.nodes[each], Data)
            for spelling in (self.model.shown(each), column_name(self.bound, each) if is_data else ""):
                if spelling in self.diagram.variables:
                    return spelling
        return None


def _makes_another_variable(expr: Expr) -> bool:
    return leaves_the_row(expr) or is_call(expr, "is.na", "complete.cases")


def _all_of(model: Model, test: Expr) -> list[Expr]:
    test = model.definition(test)
    return [part for each in test.operands for part in _all_of(model, each)] if is_call(test, "&") else [test]


def _is_fixing(test: Expr) -> bool:
    """As `sex == "f"` is."""
    columns = [each for each in test.operands if each.dims]
    return is_call(test, "==") and len(columns) == 1 and isinstance(columns[0], Ref | Column)
