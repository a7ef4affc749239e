"""What kind of term an expression of columns is, which decides how it is held."""

from bcm.model.graph.expressions import ROWS, Column, Expr, Literal, Ref, is_call, is_summary, signature
from bcm.model.graph.model import Model
from bcm.model.queries.dependence import mixes_rows

ORDERINGS = ("<", "<=", ">", ">=")


def is_arithmetic(model: Model, expr: Expr) -> bool:
    """Whether this step could be regrouped with a coefficient, as `b * (q * p)` and `b * q^2` can.

    Centring or scaling by a summary cannot: it makes a scale of its own, as `log` does.
    """
    if is_call(expr, "^"):
        power = model.definition(expr.operands[1])
        power = power.operands[0] if is_call(power, "negate") else power
        return isinstance(power, Literal) and float(power.value).is_integer()
    if is_call(expr, "-", "/") and is_summary(summary := model.definition(expr.operands[1])):
        return signature(summary.operands[0]) != signature(expr.operands[0])
    return is_call(expr, "+", "-", "*", "/", "negate", "square")


def is_product_of_columns(model: Model, expr: Expr) -> bool:
    """Arithmetic that is not linear in them, so that its mean is not its value at their means."""
    step = model.definition(expr)
    if ROWS not in step.dims or not is_arithmetic(model, step):
        return False
    by_row = [ROWS in operand.dims for operand in step.operands]
    bends = is_call(step, "^", "square") or (is_call(step, "*") and all(by_row)) or (is_call(step, "/") and by_row[1])
    if is_call(step, "+", "-") and all(by_row):  # of terms that cannot all be at their means
        first, second = (_columns(model, operand) for operand in step.operands)
        bends = bool(first & second) or any(is_stepped(model, operand) for operand in step.operands)
    return bends or any(is_product_of_columns(model, operand) for operand in step.operands)


def _columns(model: Model, expr: Expr) -> set[str]:
    return {each.name for each in model.reach([expr], lambda each: ROWS not in each.dims) if isinstance(each, Column)}


def is_stepped(model: Model, expr: Expr) -> bool:
    """Whether it reads columns only through thresholds, as `q > 1` does, and so is a category."""
    reached = list(model.reach([expr], lambda each: ROWS not in each.dims or is_call(each, *ORDERINGS)))
    by_row = [each for each in reached if ROWS in each.dims]
    varies_freely = any(mixes_rows(each) or not (each.operands or isinstance(each, Ref)) for each in by_row)
    return any(is_call(each, *ORDERINGS) for each in by_row) and not varies_freely
