"""Whether a model's predictors identify an effect, if the spec's diagram is right."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import networkx as nx

from bcm.analysis.causal.adjusting import Adjustment, Shortfall
from bcm.analysis.causal.diagram import Diagram, in_order
from bcm.analysis.causal.identification import Estimand, adjustment_sets, are_instruments, obstacles, open_path
from bcm.analysis.prediction import mediators
from bcm.analysis.prediction.expected import mean_of
from bcm.analysis.prediction.values import column_name
from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.drawn import leaves_the_row, variates
from bcm.model.graph.cycles import is_lag
from bcm.model.graph.expressions import ROWS, Column, Expr, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Data, Factor
from bcm.model.queries.dependence import Lineage
from bcm.model.queries.predictors import Predictors
from bcm.model.queries.series import read_back


class Verdict(NamedTuple):
    sentences: list[str]
    cautions: list[str]
    doubts: list[str]


class DiagramCheck:
    def __init__(self, bound: Bound, diagram: Diagram, set_too: Iterable[str] = ()) -> None:
        """`set_too` are the variables that are set along with the exposure."""
        self.bound, self.model, self.diagram, self._set_too = bound, bound.model, diagram, set(set_too)
        self._lineage = Lineage(self.model, stop=_makes_another_variable)

    def verdict(self, cause: str, lines: Sequence[Factor], is_total: bool, moves_past: bool) -> Verdict:
        """Of the effect of a node on the outcomes of these lines. With `moves_past`, its past changes too."""
        found, exposure = Verdict([], [], []), self._variable(cause)
        for line in lines:
            own = [name for name in variates(self.model, line) if self._variable(name) != exposure]
            for name in own or [cause]:
                if not (exposure and (outcome := self._variable(name))):
                    absent = self.model.shown(name if exposure else cause)
                    found.cautions.append(f"the diagram has no '{absent}', so it cannot vouch for this effect")
                elif outcome != exposure:
                    self._judge_all(found, Estimand(exposure, outcome), cause, line, is_total, moves_past)
        return Verdict(*(list(dict.fromkeys(each)) for each in found))

    def doubts_of_averaging(self, cause: str, lines: Sequence[Factor], choosing: Iterable[str]) -> Iterator[str]:
        """Rows that are grouped or weighted by what followed the outcome differ in more than their predictors."""
        exposure = self._variable(cause)
        names = {self._variable(name) if name in self.model.nodes else name for name in choosing}
        for outcome in in_order(self._outcomes(lines) - {exposure}) if exposure else ():
            for name in in_order({outcome, *nx.descendants(self.diagram.graph, outcome)}.intersection(names)):
                what = "the outcome" if name == outcome else f"a consequence of {outcome}"
                yield f"by the diagram, the effect is not identified among rows chosen by {name}, which is {what}"

    def _judge_all(
        self, found: Verdict, estimand: Estimand, cause: str, line: Factor, is_total: bool, moves_past: bool
    ) -> None:
        """Lags that move with the exposure are exposures too. Each is judged on the paths that avoid the others."""
        model = self.model
        moving = mediators.affected(model, [cause]) if is_total else []
        followed = [each for each in mediators.read_by(model, moving, line.inputs) if each is not line]
        lags, is_whole = self._lags_of(cause, [line, *followed]) if moves_past else (set(), True)
        lags -= {estimand.exposure, estimand.outcome}
        is_read_now = any(estimand.exposure in self._read_by(each) for each in [line, *followed])
        exposures = [estimand.exposure] * (is_read_now or (is_whole and not lags)) + in_order(lags)
        own = Verdict([], [], [])
        for exposure in exposures:
            others = set(exposures) - {exposure}
            graph = self.diagram.graph.copy()
            graph.remove_edges_from([edge for edge in graph.edges if others.intersection(edge)])
            check = DiagramCheck(self.bound, replace(self.diagram, graph=graph), others)
            check._judge(own, estimand._replace(exposure=exposure), line, followed, is_total)
        found.doubts.extend(own.doubts)
        if not is_whole:
            advice = f"Name each, as in `before <- lag({model.shown(cause)})`, and put that name in the diagram"
            found.cautions.append(
                f"the diagram lacks a lag that this effect moves, so it cannot vouch for it. {advice}"
            )
        elif not own.doubts:
            joint = f"the effect on {estimand.outcome} of changing {listing(exposures)} together"
            found.sentences.extend(
                [f"By the diagram, the model identifies {joint}."] if exposures[1:] else own.sentences
            )

    def _lags_of(self, cause: str, lines: Sequence[Factor]) -> tuple[set[str], bool]:
        """The diagram's names for the earlier values of this node that the lines read, and whether it has all."""
        roots = [expr for line in lines for expr in line.inputs]

        def name_of(expr: Expr) -> str | None:
            is_column = isinstance(expr, Ref) and expr.is_data and expr.dims
            return self._variable(expr.name) if isinstance(expr, Ref) and is_column else None

        reached = self.model.reach(roots, lambda expr: leaves_the_row(expr) or bool(name_of(expr)))
        ends = (expr for expr in reached if is_lag(expr) or name_of(expr))
        names = {name_of(expr) for expr in ends if cause in read_back(self.model, [expr])}
        return set(filter(None, names)), None not in names

    def _judge(
        self, found: Verdict, estimand: Estimand, line: Factor, followed: Sequence[Factor], is_total: bool
    ) -> None:
        exposure, outcome, _ = estimand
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
        weighing = self._weighing([line, *followed]) - held - choosing - {exposure, outcome}
        if not reasons and (reasons := obstacles(self.diagram, estimand, held | choosing | weighing)):
            reasons.insert(0, f"the rows count by a spread or weight that depends on {listing(in_order(weighing))}")
        if reasons:
            sets = [listing(names, 12) or "nothing" for names in adjustment_sets(self.diagram, estimand)[:3]]
            advice = "; or for ".join(sets)
            advice = f"Adjusting for {advice} would" if sets else "No adjustment for observed variables would"
            why = f"{'; '.join(reasons)}. {advice}"
        elif not (why := self._adjusted_in_part(estimand, line, followed)):
            holding = f", with {listing(between)} held" * estimand.is_direct
            found.sentences.append(f"By the diagram, the model identifies {estimand}{holding}.")
            return
        found.doubts.append(f"by the diagram, the model does not identify {estimand}: {why}")

    def _adjusted_in_part(self, estimand: Estimand, last: Factor, followed: Sequence[Factor]) -> str:
        """Why a line falls short although it reads the right variables, with the remedy. Empty if none does."""
        exposure = estimand.exposure
        for line in [last, *followed]:
            earlier = [each for each in mediators.read_by(self.model, followed, line.inputs) if each is not line]
            causes = {exposure, *self._outcomes(earlier)}
            short, read = self._shortfalls(line, causes), self._read_by(line)
            if exposure in read - short.keys():  # its coefficient takes up what a mediator's lacks
                short = {name: each for name, each in short.items() if name not in causes}
            full = self._held([line, *earlier], earlier) - short.keys() - {exposure}
            outcomes = [estimand.outcome] if line is last else in_order(self._outcomes([line]) - {exposure})
            for outcome in outcomes:
                whole = estimand._replace(outcome=outcome)
                paths = obstacles(self.diagram, whole, full) if short else []
                needed = [x for x in short if obstacles(self.diagram, whole, full | short.keys() - {x})]
                blamed = (needed or list(short)) if paths else []
                # A wrong offset is an omitted cause of the outcome, even where the diagram has no such arrow.
                for name in (name for name, each in short.items() if each.is_offset and name not in blamed):
                    if name in causes:
                        blamed, paths = [*blamed, name], [*paths, "its effect is assumed"]
                    elif path := open_path(self.diagram.graph, exposure, name, full):
                        blamed, paths = [*blamed, name], [*paths, f"{self.diagram.path_text(path)} is open"]
                if faults := [short[name] for name in in_order(blamed)]:
                    reasons, remedies = [each.reason for each in faults], [each.remedy for each in faults]
                    advice = f"The line for {outcome} needs {'; and '.join(remedies)}"
                    return f"{'; '.join(reasons)}, and {paths[0]}. {advice}"
        return ""

    def _shortfalls(self, line: Factor, causes: set[str], mean: Expr | None = None) -> dict[str, Shortfall]:
        mean = mean or mean_of(line)
        found = Adjustment(self.bound, line, [mean] if mean else line.inputs, causes, self._variables_in).shortfalls()
        exempt = self._fixed(line) | self._outcomes([line]) | self._set_too
        return {name: each for name, each in found.items() if name not in exempt}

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
        own = mean.operands[names.index(estimand.outcome)]
        adjusted = self._read_by(line, own) - {estimand.exposure}
        offered = held - adjusted
        in_full = adjusted - self._shortfalls(line, {estimand.exposure}, own).keys()
        givens = in_full, adjusted, adjusted | (choosing - offered)
        is_sound = all(are_instruments(self.diagram, estimand, offered, given) for given in givens)
        return listing(in_order(offered)) if is_sound else None

    def _held(self, lines: Sequence[Factor], followed: Sequence[Factor]) -> set[str]:
        return {name for line in lines for name in self._read_by(line)} - self._outcomes([*followed, lines[0]])

    def _outcomes(self, lines: Sequence[Factor]) -> set[str]:
        names = (self._variable(name) for line in lines for name in variates(self.model, line))
        return set(filter(None, names))

    def _read_by(self, line: Factor, mean: Expr | None = None) -> set[str]:
        """The variables that its mean is given: as predictors, as what it estimates, or by rows of one value."""
        mean = mean or mean_of(line)
        roots = Predictors(self.model, [mean] if mean else line.inputs, per_level=True).roots
        return (self._variables_in(roots) | self._fixed(line)) - self._outcomes([line])

    def _fixed(self, line: Factor) -> set[str]:
        """The variables that have one value in its rows."""
        model = self.model
        tests = (test for whole in filter(None, [*model.filters, line.where]) for test in _all_of(model, whole))
        has_strata = sum(each.name == line.name for each in model.likelihoods) > 1
        strata = [line.where] if line.where and has_strata else []
        return self._variables_in([*strata, *filter(_is_fixing, tests)])

    def _choosing_rows(self, lines: Sequence[Factor]) -> set[str]:
        """To keep a range of a variable can open a path, but it closes none."""
        conditions = self._variables_in(line.where for line in lines if line.where) - self._outcomes(lines)
        return self._variables_in(self.model.filters) | conditions

    def _weighing(self, lines: Sequence[Factor]) -> set[str]:
        """What a line reads beside its mean decides how much each row counts. That too can only open a path."""
        read = ([*line.arguments, *filter(None, [line.weight])] for line in lines)
        roots = (Predictors(self.model, each, per_level=True).roots for each in read)
        return self._variables_in(root for own in roots for root in own) - self._outcomes(lines)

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
