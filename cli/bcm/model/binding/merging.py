"""ulam's `merge_missing(x, x_impute)`, which says by hand what a line for `x` says by itself."""

from dataclasses import replace

from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.functions.missing import MERGE_MISSING
from bcm.model.graph.latent import changed
from bcm.model.graph.nodes import ROWS, Apply, Broadcast, Expr, Factor, Model, Ref, substitute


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

    merged = changed(model, column_of)
    if not named:
        return model, named, priors
    gone = set(named.values())
    factors = tuple(factor for factor in merged.factors if factor.name not in gone)
    nodes = {name: node for name, node in merged.nodes.items() if name not in gone}
    defined = [getattr(node, "expr", None) for node in nodes.values()]
    for expr in merged.reach([*filter(None, defined), *(e for factor in factors for e in factor.expressions)]):
        if isinstance(expr, Ref) and expr.name in gone:
            raise SpecError(f"'{expr.name}' can be used in merge_missing alone", expr.span)
    dims = {dim for name in gone for dim in model.nodes[name].dims}
    extents = {dim: each for dim, each in model.extents.items() if dim not in dims}
    reported = tuple(name for name in model.reported if name not in gone)
    return replace(merged, nodes=nodes, factors=factors, extents=extents, reported=reported), named, priors


def _single(expr: Expr) -> Expr:
    return substitute(expr, lambda part: part.operands[0] if isinstance(part, Broadcast) else None)
