"""ulam's `merge_missing(x, x_impute)`, which says by hand what a line for `x` says by itself."""

from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.functions.filling import MERGE_MISSING
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import ROWS, Apply, Broadcast, Expr, Ref, substitute
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor, Parameter
from bcm.model.queries.dependence import references


def without_plain_merges(spec: syntax.Spec) -> tuple[syntax.Spec, dict[str, str]]:
    """A merge whose second argument has no prior is just its column. Also returns that name, by column."""
    sampled = {
        name.name
        for line in spec.statements
        if isinstance(line, syntax.Sampling)
        for name in syntax.names_in(line.target)
    }
    named: dict[str, str] = {}

    def plain(line: syntax.Assignment | syntax.Sampling) -> syntax.Assignment | syntax.Sampling:
        match line:
            case syntax.Assignment(
                syntax.Name(merged),
                syntax.Call(syntax.Name(MERGE_MISSING.name), ((_, syntax.Name() as column), (_, syntax.Name(label)))),
            ) if label not in sampled:
                named[merged if merged in sampled else column.name] = label
                return line._replace(value=column)
        return line

    return spec._replace(statements=tuple(map(plain, spec.statements))), named


def without_merges(model: Model) -> tuple[Model, dict[str, str], dict[str, Factor]]:
    """A merge whose second argument has a prior is its column too. Also returns that name and prior, by column."""
    named: dict[str, str] = {}
    priors: dict[str, Factor] = {}

    def column_of(expr: Expr) -> Expr | None:
        if not (isinstance(expr, Apply) and expr.function is MERGE_MISSING):
            return None
        column, imputed = expr.operands
        is_column = isinstance(column, Ref) and column.is_data and column.dims == (ROWS,)
        if not (isinstance(column, Ref) and is_column and isinstance(imputed, Ref) and imputed.name in model.priors):
            raise SpecError("merge_missing takes the name of a column, and a name for its missing cells", expr.span)
        if any(line.name == column.name for line in model.likelihoods):
            message = f"'{column.name}' has a line of its own, which is the prior of its missing cells"
            raise SpecError(message, model.priors[imputed.name].span, "remove this one.")
        named[column.name], priors[column.name] = imputed.name, model.priors[imputed.name].mapped(_single)
        return column

    editor = Editor(model)
    editor.substitute(column_of)
    if not named:
        return model, named, priors
    editor.remove(gone := set(named.values()))
    defined = [node.expr for node in editor.nodes.values() if not isinstance(node, Parameter)]
    for used in references([*defined, *editor.model.expressions]):
        if used.name in gone:
            raise SpecError(f"'{used.name}' can be used in merge_missing alone", used.span)
    for dim in (dim for name in gone for dim in model.nodes[name].dims):
        editor.extents.pop(dim, None)
    return editor.finished(), named, priors


def _single(expr: Expr) -> Expr:
    return substitute(expr, lambda part: part.operands[0] if isinstance(part, Broadcast) else None)
