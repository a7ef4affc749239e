"""From a syntax tree to a model graph, explaining each mistake in the user's terms."""

from collections.abc import Mapping
from dataclasses import replace

from bcm.language.syntax import Spec
from bcm.model.checker.builder import GraphBuilder
from bcm.model.checker.hidden_lines import with_cases_joined
from bcm.model.checker.pasted import with_call_read
from bcm.model.checker.recursions import with_past_resolved
from bcm.model.checker.roles import Roles, assign_roles
from bcm.model.checker.shapes import Reshaped, Shapes
from bcm.model.checker.shifts import with_shifts_read
from bcm.model.checker.showing import with_headline, with_shown_defined
from bcm.model.checker.soundness import check_soundness
from bcm.model.checker.support import add_supports
from bcm.model.checker.systems import in_order
from bcm.model.graph.model import Model
from bcm.tables.table import Table


def check_spec(spec: Spec, table: Table, constants: Mapping[str, str], prior_only: bool = False) -> Model:
    """`constants` replace the spec's. A `prior_only` model need not observe anything."""
    spec, notes = with_call_read(spec, table.names)
    spec = with_shifts_read(spec, table.names)
    spec, shown = with_shown_defined(spec)
    roles = assign_roles(spec, constants)
    model = with_past_resolved(built(spec, roles, table)[1])
    model = with_cases_joined(model)
    check_soundness(model, roles, table, prior_only)
    return add_supports(replace(with_headline(model, shown), notes=(*notes, *model.notes)))


def built(spec: Spec, roles: Roles, table: Table) -> tuple[GraphBuilder, Model]:
    """The graph of any lines, be they a model or not, with the builder that typed them."""
    shapes = Shapes()
    while True:
        # A use can reveal the shape of something already typed. Each pass starts knowing one fact more.
        try:
            builder = GraphBuilder(spec, roles, table, shapes)
            return builder, in_order(builder.build())
        except Reshaped:
            shapes.start_over()
