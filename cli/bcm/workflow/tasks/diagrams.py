"""`dag`, and finding the diagram that it is asked about."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bcm.analysis.causal import diagram_tables
from bcm.analysis.causal.diagram import Diagram, checked
from bcm.analysis.causal.identification import Estimand, adjustment_sets
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError, closest, listing
from bcm.language.diagrams import parse_diagram
from bcm.language.source import Source
from bcm.output.plots.framing import Framing
from bcm.tables.table import Table
from bcm.workflow.catalogue import example_diagrams
from bcm.workflow.inputs import Inputs, data_place, is_file, read_spec, spec_place, spec_source
from bcm.workflow.provenance import Options, Place
from bcm.workflow.tasks.describing import as_modelled, described_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class DiagramQuestion:
    exposure: str | None = None
    outcome: str | None = None
    direct: bool = False
    instruments: bool = False
    independencies: bool = False
    test: bool = False

    def __post_init__(self) -> None:
        if self.independencies and (self.exposure or self.outcome or self.direct or self.instruments):
            raise InputError("--independencies is about the whole diagram, and not one effect", "ask for each in turn.")

    def estimand(self, diagram: Diagram) -> Estimand | None:
        """The diagram's own marks stand in for the options."""
        ends = {
            role: [name] if (name := getattr(self, role)) else diagram.marked(role) for role in Estimand._fields[:2]
        }
        if self.independencies or not (self.direct or self.instruments or any(ends.values())):
            return None
        for role, names in ends.items():
            if len(names) != 1:
                marked = f", and the diagram marks {listing(names)}" * bool(names)
                raise InputError(f"an effect has one {role}{marked}", f"name it with --{role}.")
            diagram.require(names[0])
            if names[0] in diagram.marked("selected"):
                raise InputError(f"the sample is selected on the {role} '{names[0]}', so it does not vary")
        if ends["exposure"] == ends["outcome"]:
            raise InputError(f"'{ends['outcome'][0]}' is both the exposure and the outcome")
        return Estimand(ends["exposure"][0], ends["outcome"][0], self.direct)


class Answer(NamedTuple):
    stem: str
    table: Result
    diagram: Diagram
    estimand: Estimand | None
    title: str
    read: list[Place]

    def picture(self, framing: Framing | None = None) -> "Figure":
        from bcm.output.plots.diagram import diagram_picture

        if not self.estimand:
            return diagram_picture(self.diagram, self.title, "", "", (), framing)
        smallest = next(iter(adjustment_sets(self.diagram, self.estimand)), [])
        return diagram_picture(self.diagram, self.title, *self.estimand[:2], smallest, framing)


def dag(
    source: str | os.PathLike[str], question: DiagramQuestion, data: Any, reading: Mapping[str, Any], interval: Interval
) -> Answer:
    if (data is not None or question.test or reading) and not question.independencies:
        raise InputError("data is for testing what the diagram implies", "add --independencies.")
    place, text = _read(os.fspath(source))
    inputs, drawing = None, parse_diagram(text)
    if drawing is None:
        inputs = Inputs(place, text, Options(data, reading=reading))
        if not (drawing := inputs.spec.diagram):
            raise InputError(f"{text.name} states no diagram", "add a line such as dag(X -> M -> Y, U -> X, U -> Y).")
    diagram, read = checked(drawing), [place, *(inputs.places if inputs else [data_place(data)])]
    estimand = question.estimand(diagram)
    if question.independencies:
        table = _table(inputs, data, reading) if question.test or data is not None else None
        stem, result = "independencies", diagram_tables.independence_table(diagram, table, interval)
    elif not estimand:
        stem, result = "variables", diagram_tables.arrow_table(diagram)
    elif question.instruments:
        stem, result = "instruments", diagram_tables.instrument_table(diagram, estimand)
    else:
        stem, result = "adjust", diagram_tables.adjustment_table(diagram, estimand)
    first_line = text.text.partition("\n")[0]
    title = inputs.spec.title if inputs else first_line.strip("# ") * first_line.startswith("#")
    return Answer(f"dag-{stem}", result, diagram, estimand, title, read)


def _read(source: str) -> tuple[Place, Source]:
    if source in example_diagrams() and not is_file(source):
        source = str(example_diagrams()[source])
    if place := spec_place(source):
        return place, read_spec(place)
    if not any(mark in source for mark in ("->", "<-", "{", "(", "\u2192", "\u2190")):
        likely = closest(source, [*example_diagrams(), *(each.name for each in Path().iterdir())])
        hint = f"did you mean '{likely}'?" if likely else "a diagram's text goes in quotes: 'X -> Y; U -> X; U -> Y'."
        raise InputError(f"'{source}' is neither a file nor a diagram", hint)
    return Place("memory", "the diagram"), spec_source("the diagram", source)


def _table(inputs: Inputs | None, data: Any, reading: Mapping[str, Any]) -> Table:
    """A spec's rows are those that it keeps, with its derived columns."""
    if data is None and not (inputs and inputs.main):
        raise InputError("there is no data to test the diagram on", "name a table with --data.")
    if inputs and data is not None and data_place(data).name.endswith(".bcm"):
        inputs = None
    if not inputs:
        return described_table(data, reading)[0]
    return as_modelled(inputs) if inputs.spec.statements else inputs.table
